#!/usr/bin/env bash
# A fake conda tool, npm, node, cmake, ninja or python, depending on the name of the link that runs
# it. The sandbox copies this script beside the files that control it and record its calls.
set -eu
self=$(readlink -f -- "$0")
state=${self%/*}
name=${0##*/}

echo "$name $*" >>"$state/calls"
env >"$state/$name.environment"
ls -l "/proc/$$/fd" >"$state/$name.descriptors"

value_of() {
  local option=$1
  shift
  while [[ $1 != "$option" ]]; do shift; done
  echo "$2"
}

wait_if_held() {
  if [[ -p $state/$name.hold ]]; then cat -- "$state/$name.hold"; fi
}

if [[ -e $state/$name.error ]]; then
  cat -- "$state/$name.error"
  exit 1
fi

case $name in
  npm)
    rm -rf node_modules
    mkdir node_modules
    wait_if_held
    ;;
  python)
    if [[ $2 == venv ]]; then mkdir -p -- "$3/bin" && ln -s -- "$self" "$3/bin/python"; fi
    ;;
  node) mkdir -p -- "${!#}/web" ;;
  cmake)
    echo "-- Configuring done"
    build=$(value_of -B "$@")
    : >"$build/build.ninja"
    rm -rf -- "${build:?}/bin"
    ;;
  ninja)
    build=$(value_of -C "$@")
    echo "ninja: Entering directory \`$build'"
    echo "[0/2] Re-checking globbed directories..."
    if [[ -e $build/bin/tandem ]]; then
      echo "ninja: no work to do."
      exit
    fi
    for step in {1..50}; do echo "[$step/50] Building"; done
    wait_if_held
    mkdir -- "$build/bin"
    cp -- "$state/program" "$build/bin/tandem"
    ;;
  *)
    prefix=$(value_of --prefix "$@")
    echo "Downloading packages"
    # Refuse a folder that already exists, as the real installers do.
    mkdir -- "$prefix" "$prefix/bin"
    wait_if_held
    for tool in npm node cmake ninja python; do ln -s -- "$self" "$prefix/bin/$tool"; done
    ;;
esac
