#!/bin/bash
# Fossil with four check-ins and a wiki: one artifact under many routes.
# Usage: fossil.sh PORT. Serves in the foreground on 127.0.0.1:PORT; SIGTERM stops it and removes its state.
set -euo pipefail
PORT=${1:?port}; PKGS="fossil"
for p in $PKGS; do dpkg-query -Wf '${Status}' $p 2>/dev/null | grep -q 'ok installed' || {
  apt-get -o DPkg::Lock::Timeout=900 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=900 install -qy --no-install-recommends $PKGS; break; }
done
D=$(mktemp -d); chmod 755 "$D"; cd "$D"
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$D"' EXIT; trap exit TERM INT
export HOME=$D USER=author
fossil init --date-override 2020-01-01 demo.fossil > /dev/null; mkdir work; cd work; fossil open ../demo.fossil > /dev/null
files=(README main.c NEWS README)
for i in 0 1 2 3; do
  echo "line $i of ${files[i]}" >> ${files[i]}
  fossil addremove > /dev/null; fossil commit --date-override 2020-0$((i+2))-10 -m "Change ${files[i]}, step $i" > /dev/null
done
for name in Amber Basil; do echo "Notes on $name." | fossil wiki create $name > /dev/null; done
fossil settings auto-hyperlink 2 > /dev/null; fossil user capabilities nobody ghjorz > /dev/null
fossil server --nojail --port 127.0.0.1:$PORT ../demo.fossil & wait $!
