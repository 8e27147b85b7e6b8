#!/bin/bash
# Mercurial's web interface over a five-commit repository: revisions as path segments.
# Usage: hgweb.sh PORT. Serves in the foreground on 127.0.0.1:PORT; SIGTERM stops it and removes its state.
set -euo pipefail
PORT=${1:?port}; PKGS="mercurial"
for p in $PKGS; do dpkg-query -Wf '${Status}' $p 2>/dev/null | grep -q 'ok installed' || {
  apt-get -o DPkg::Lock::Timeout=900 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=900 install -qy --no-install-recommends $PKGS; break; }
done
D=$(mktemp -d); chmod 755 "$D"; cd "$D"
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$D"' EXIT; trap exit TERM INT
export HGUSER="Test Author <author@example.invalid>" HGRCPATH=
hg init demo; cd demo; mkdir src
files=(README src/main.c src/util.c NEWS README)
for i in 0 1 2 3 4; do
  echo "line $i of ${files[i]}" >> ${files[i]}
  hg commit -qA -d "2020-0$((i+1))-10 12:00 +0000" -m "Change ${files[i]}, step $i"
done
# Imports on demand fail when the first requests come at once.
HGDEMANDIMPORT=disable hg serve -a 127.0.0.1 -p $PORT -n demo -A /dev/null & wait $!
