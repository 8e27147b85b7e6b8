#!/bin/bash
# Mercurial's web interface over a five-commit repository: revisions as path segments.
source "$(dirname "$0")/common.sh"
need_packages mercurial
export HGUSER="Test Author <author@example.invalid>" HGRCPATH=
hg init demo; cd demo; mkdir src
files=(README src/main.c src/util.c NEWS README)
for i in 0 1 2 3 4; do
  echo "line $i of ${files[i]}" >> ${files[i]}
  hg commit -qA -d "2020-0$((i+1))-10 12:00 +0000" -m "Change ${files[i]}, step $i"
done
# Imports on demand fail when the first requests come at once.
HGDEMANDIMPORT=disable hg serve -a 127.0.0.1 -p $PORT -n demo -A /dev/null & wait $!
