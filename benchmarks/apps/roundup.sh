#!/bin/bash
# Roundup's classic issue tracker: 84 issues with messages, keywords and owners, as an anonymous visitor sees it.
source "$(dirname "$0")/common.sh"
need_python_packages roundup roundup==2.6.0
"$V/bin/roundup-admin" -i t install classic sqlite "tracker_web=http://127.0.0.1:$PORT/t/,mail_domain=example.invalid,mail_host=127.0.0.1,password_pbkdf2_default_rounds=1000,mail_debug=$D/mail.log" >/dev/null
"$V/bin/roundup-admin" -i t initialise local-test
cat > seed.py <<'END'
from roundup import date, instance
db=instance.open("t").open("admin"); W="amber basil cedar dune ember fern".split()
users=[db.user.create(username=n,realname=n.title(),roles="User") for n in ("ada","bo","cy")]
words=[db.keyword.create(name=n) for n in ("pump","valve","gauge")]
for i in range(84):
    msgs=[db.msg.create(author=users[(i+k)%3],date=date.Date(f"2021-03-{1+i%28:02}.10:0{k}"),content=f"Note {k} on unit {i}: the {W[(i+k)%6]} part is loose.") for k in range(1+i%3//2)]
    db.issue.create(title=f"{W[i%6].title()} unit {i} leaks",messages=msgs,priority=str(1+i%5),status=str(1+i%7),keyword=[words[i%3]],assignedto=users[i%4] if i%4<3 else None,superseder=[str(i)] if i%10==9 else [])
db.commit()
END
"$V/bin/python" seed.py
for n in 5 40 77; do echo "$V/bin/roundup-admin -i t set issue$n title='Unit $n is mended'"; done > edit.sh
echo "chown -R nobody t" >> edit.sh
echo "$V/bin/roundup-admin -i t \"\$@\" && chown -R nobody t" > admin.sh
chown -R nobody t  # Roundup does not serve as root.
"$V/bin/roundup-server" -n 127.0.0.1 -p $PORT -u nobody -g nogroup -t thread t="$D/t" & wait $!
