# shellcheck shell=bash disable=SC2154  # root and cache come from common.sh.
# Creates pip's virtual environments, beside the conda ones.

create_virtual_environment() {
  local file=$1 prefix=$2
  [[ -e $prefix/$READY_MARKER ]] && return
  say "installing ${file##*/} with pip into $prefix"
  forget_active_environment
  python3 -m venv --clear "$prefix" &&
    "$prefix/bin/python" -m pip install --quiet --no-compile --requirement "$file" >&2 &&
    touch -- "$prefix/$READY_MARKER"
}

# Installs the checkout's requirements file NAME for python3, once, and prints the prefix.
ensure_virtual_environment() {
  local file=$root/$1 digest prefix
  digest=$(grep -v '^#' -- "$file" | sha256sum)
  prefix=$cache/envs/pip-${digest:0:12}
  with_lock "$prefix.lock" "installing $1" create_virtual_environment "$file" "$prefix" ||
    fail "pip could not install $1"
  echo "$prefix"
}
