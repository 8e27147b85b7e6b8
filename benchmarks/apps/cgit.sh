#!/bin/bash
# cgit over a five-commit repository: commit ids and branches as parameters.
source "$(dirname "$0")/common.sh"
need_packages apache2-bin git cgit
make_commits README src/main.c src/util.c NEWS README
git -C work branch stable HEAD~1
git clone -q --bare work demo.git
[ "$(id -u)" != 0 ] || chown -R www-data demo.git
printf '%s\n' virtual-root=/ repo.url=demo "repo.path=$D/demo.git" > cgitrc
serve_with_apache alias cgi env <<END
SetEnv CGIT_CONFIG $D/cgitrc
ScriptAlias / /usr/lib/cgit/cgit.cgi/
END
