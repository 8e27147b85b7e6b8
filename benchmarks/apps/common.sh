# What the scripts beside this file share. Each is run as NAME.sh PORT, on Debian 12 as root. It
# installs and seeds its application, and serves it on 127.0.0.1:PORT until SIGTERM.
# Some leave a script edit.sh in their folder, which APP_DIR may name. It changes three pages.
set -euo pipefail
PORT=${1:?port}
D=${APP_DIR:-$(mktemp -d)}; chmod 755 "$D"; cd "$D"
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$D"' EXIT; trap exit TERM INT
export PYTHONHASHSEED=0

need_packages() {
  for package in "$@"; do
    if ! dpkg-query -Wf '${Status}' "$package" 2>/dev/null | grep -q 'ok installed'; then
      apt-get -o DPkg::Lock::Timeout=900 update -qq
      DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=900 install -qy --no-install-recommends "$@"
      return
    fi
  done
}

# Takes a module's name and what pip is to install, and sets V to the environment.
# Set APP_VENVS to a folder to keep the installation between runs.
need_python_packages() {
  need_packages python3-venv
  V=${APP_VENVS:-$D/venvs}/$1
  if [ ! -d "$V"/lib/python3*/site-packages/"$1" ]; then
    /usr/bin/python3 -m venv "$V"
    "$V/bin/pip" install -q "${@:2}"
  fi
}

# Makes the repository "work", and commits a line to each of the given files in turn.
make_commits() {
  export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_NAME="Test Author" GIT_{AUTHOR,COMMITTER}_EMAIL=author@example.invalid
  git init -qb master work; mkdir work/src
  local step=0
  for file in "$@"; do
    export GIT_{AUTHOR,COMMITTER}_DATE="2020-0$((step+1))-10T12:00:00Z"
    echo "line $step of $file" >> "work/$file"
    git -C work add -A; git -C work commit -qm "Change $file, step $step"
    step=$((step+1))
  done
}

# Takes the names of Apache's modules, and the rest of its configuration on standard input.
serve_with_apache() {
  cat - > site.conf
  cat > httpd.conf <<END
ServerName 127.0.0.1
Listen 127.0.0.1:$PORT
PidFile $D/pid
DefaultRuntimeDir $D
ErrorLog $D/error.log
User www-data
Group www-data
$(for m in mpm_prefork authz_core "$@"; do echo "LoadModule ${m}_module /usr/lib/apache2/modules/mod_$m.so"; done)
Include $D/site.conf
END
  # setsid: Apache signals its whole process group when it stops.
  setsid /usr/sbin/apache2 -f "$D/httpd.conf" -DFOREGROUND & wait $!
}
