# shellcheck shell=bash disable=SC2154  # root and cache come from common.sh.
# Creates the pinned conda-forge environments, outside the checkout.

# The last py-rattler release that supports Python 3.9, which many clusters still have.
readonly RATTLER_VERSION=0.25.0
# This file is written last, so a prefix without it is an interrupted installation.
readonly READY_MARKER=.tandem-ready

# Prints the dependencies of an environment file, sorted, without comments or white space.
package_specs() {
  sed -n -e 's/#.*//' -e "s/[\"'\r]//g" \
    -e '/^dependencies:/,/^[a-z]/{s/[[:space:]]//g;s/^-//p}' -- "$1" | LC_ALL=C sort
}

# Prints the prefix for an environment file. The prefix depends on the list of packages, so
# checkouts at different commits never disturb each other.
environment_prefix() {
  local file=$1 name digest
  [[ -r $file ]] || fail "cannot read $file"
  name=$(sed -n 's/^name:[[:space:]]*\([[:alnum:]_-]*\).*/\1/p' -- "$file")
  # Clusters share one home folder between architectures.
  digest=$({ package_specs "$file" && echo "$HOSTTYPE"; } | sha256sum)
  echo "$cache/envs/$name-${digest:0:12}"
}

# Drops what an activated environment exports, but keeps proxies, certificates and package caches.
forget_active_environment() {
  unset "${!CONDA_PREFIX@}" CONDA_DEFAULT_ENV CONDA_SHLVL CONDA_CHANNELS CONDA_SUBDIR \
    MAMBA_CHANNELS PYTHONHOME PYTHONPATH PYTHONSTARTUP
  export PYTHONNOUSERSITE=1
}

# Puts PREFIX's programs first on PATH, and drops any other active environment.
activate() {
  forget_active_environment
  unset LD_LIBRARY_PATH
  export PATH=$1/bin:$PATH
}

find_installer() {
  local tool
  for tool in micromamba mamba conda; do
    if type -P "$tool" >/dev/null; then
      echo "$tool"
      return
    fi
  done
  python3 -c 'import pip, sys; sys.exit(sys.version_info < (3, 9))' 2>/dev/null ||
    fail "install micromamba, mamba, conda, or Python 3.9+ with pip, then run this again"
  echo py-rattler
}

# install_with_rattler PREFIX SPEC...
install_with_rattler() {
  local library=$cache/py-rattler-$RATTLER_VERSION-$HOSTTYPE
  with_lock "$library.lock" "installing py-rattler" fetch_rattler "$library" || return
  PYTHONPATH=$library python3 "$root/scripts/lib/rattler_install.py" "$cache/packages" "$@"
}

fetch_rattler() {
  local library=$1
  [[ -e $library/$READY_MARKER ]] && return
  rm -rf -- "$library"
  # The user's pip may itself live in the user's site folder.
  PYTHONNOUSERSITE='' PIP_USER=false PIP_REQUIRE_VIRTUALENV=false python3 -m pip install \
    --disable-pip-version-check --only-binary :all: --target "$library" \
    "py-rattler==$RATTLER_VERSION" && touch -- "$library/$READY_MARKER"
}

# install_packages INSTALLER PREFIX SPEC...
install_packages() {
  local installer=$1 prefix=$2
  shift 2
  forget_active_environment
  if [[ $installer == py-rattler ]]; then
    install_with_rattler "$prefix" "$@"
    return
  fi
  # These options override the channels, pins and extra packages in the user's condarc.
  local options=(--override-channels --channel conda-forge --no-pin)
  if [[ $installer == conda ]]; then options+=(--no-default-packages); fi
  command "$installer" create --yes --prefix "$prefix" "${options[@]}" "$@"
}

# conda-forge's GCC writes the prefix unquoted in its spec files, so a space in it must be escaped.
escape_prefix_in_gcc_specs() {
  local prefix=$1 file text
  [[ $prefix == *' '* ]] || return 0
  for file in "$prefix"/lib/gcc/*/*/{specs,conda.specs}; do
    [[ -f $file ]] || continue
    text=$(<"$file")
    printf '%s\n\n' "${text//"$prefix"/"${prefix// /\\ }"}" >"$file" || return
  done
}

create_environment() {
  local file=$1 prefix=$2 installer specs started=$SECONDS
  # Another process may have finished the installation while this one waited for the lock.
  [[ -e $prefix/$READY_MARKER ]] && return
  installer=$(find_installer) || exit
  mapfile -t specs < <(package_specs "$file")
  ((${#specs[@]})) || fail "$file lists no dependencies"
  say "installing ${file##*/} with $installer into $prefix (once; it can take a few minutes)"
  # Downloads survive in the installer's package cache, so starting again only repeats the linking.
  rm -rf -- "$prefix"
  if ! run_logged "$prefix.log" install_packages "$installer" "$prefix" "${specs[@]}"; then
    tail -n 30 -- "$prefix.log" >&2
    fail "$installer could not install ${file##*/}; the whole log is $prefix.log"
  fi
  escape_prefix_in_gcc_specs "$prefix" || fail "cannot write to $prefix"
  touch -- "$prefix/$READY_MARKER" || fail "$installer did not create $prefix"
  say "installed in $((SECONDS - started)) s"
}

# Installs the checkout's environment file NAME if it is missing, and prints its prefix.
ensure_environment() {
  local file=$root/$1 prefix
  prefix=$(environment_prefix "$file") || exit
  if [[ ! -e $prefix/$READY_MARKER ]]; then
    with_lock "$prefix.lock" "installing $1" create_environment "$file" "$prefix" || exit
  fi
  echo "$prefix"
}
