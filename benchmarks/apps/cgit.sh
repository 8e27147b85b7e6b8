#!/bin/bash
# cgit over a five-commit repository: commit ids and branches as parameters.
# Usage: cgit.sh PORT. Serves in the foreground on 127.0.0.1:PORT; SIGTERM stops it and removes its state.
set -euo pipefail
PORT=${1:?port}; PKGS="apache2-bin git cgit"
for p in $PKGS; do dpkg-query -Wf '${Status}' $p 2>/dev/null | grep -q 'ok installed' || {
  apt-get -o DPkg::Lock::Timeout=900 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=900 install -qy --no-install-recommends $PKGS; break; }
done
D=$(mktemp -d); chmod 755 "$D"; cd "$D"
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$D"' EXIT; trap exit TERM INT
export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_NAME="Test Author" GIT_{AUTHOR,COMMITTER}_EMAIL=author@example.invalid
git init -qb master work; mkdir work/src
files=(README src/main.c src/util.c NEWS README)
for i in 0 1 2 3 4; do
  export GIT_{AUTHOR,COMMITTER}_DATE="2020-0$((i+1))-10T12:00:00Z"
  echo "line $i of ${files[i]}" >> work/${files[i]}
  git -C work add -A; git -C work commit -qm "Change ${files[i]}, step $i"
  [ $i != 3 ] || git -C work branch stable
done
git clone -q --bare work demo.git
[ "$(id -u)" != 0 ] || chown -R www-data demo.git
printf '%s\n' virtual-root=/ repo.url=demo "repo.path=$D/demo.git" > cgitrc
M=/usr/lib/apache2/modules
cat > httpd.conf <<END
ServerName 127.0.0.1
Listen 127.0.0.1:$PORT
PidFile $D/pid
DefaultRuntimeDir $D
ErrorLog $D/error.log
User www-data
Group www-data
LoadModule mpm_prefork_module $M/mod_mpm_prefork.so
$(for m in authz_core alias cgi env; do echo "LoadModule ${m}_module $M/mod_$m.so"; done)
SetEnv CGIT_CONFIG $D/cgitrc
ScriptAlias / /usr/lib/cgit/cgit.cgi/
END
# setsid: Apache signals its whole process group when it stops.
setsid /usr/sbin/apache2 -f "$D/httpd.conf" -DFOREGROUND & wait $!
