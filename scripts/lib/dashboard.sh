# shellcheck shell=bash disable=SC2154  # root comes from common.sh.
# Bundles client/web. This runs outside CMake because npm needs the user's proxies and certificates.

readonly NODE_MODULES_STAMP=node_modules/.installed-for

# in_node COMMAND...
# Runs COMMAND in the checkout, with the pinned Node.js and node_modules/.bin on PATH.
in_node() (
  local prefix
  prefix=$(ensure_environment environment-web.yml) || exit
  unset NODE_OPTIONS NODE_PATH ESBUILD_BINARY_PATH
  cd -- "$root" && PATH=$prefix/bin:$root/node_modules/.bin:$PATH "$@"
)

# Prints one digest of the given files, whose paths are relative to the checkout.
digest_of() (cd -- "$root" && sha256sum -- "$@" | sha256sum)

install_node_modules() {
  local kind=$1 stamp=$root/$NODE_MODULES_STAMP log=$root/build/npm.log digest option=--omit=dev
  digest=$(digest_of package.json package-lock.json environment-web.yml)
  # A dev installation includes every package that a build needs.
  if [[ -e $stamp ]] && [[ $(<"$stamp") == "$digest $kind" || $(<"$stamp") == "$digest dev" ]]; then
    return
  fi
  if [[ $kind == dev ]]; then option=--include=dev; fi
  say "installing package-lock.json with npm"
  rm -f -- "$stamp"
  run_logged "$log" in_node npm ci --ignore-scripts "$option" ||
    fail_with_log "installing the dashboard's packages" "$log"
  echo "$digest $kind" >"$stamp"
}

# ensure_node_modules build|dev
ensure_node_modules() {
  ensure_environment environment-web.yml >/dev/null || exit
  with_lock "$root/build/.npm.lock" "running npm" install_node_modules "$1"
}

dashboard_digest() (
  shopt -s globstar nullglob
  cd -- "$root" &&
    digest_of package-lock.json environment-web.yml client/web/**/*.* proto/tandem/v1/*.proto
)

# bundle_dashboard_if_stale PREFIX DIRECTORY
# Leaves the files to embed in DIRECTORY/web, and the API's types in DIRECTORY/web-generated.
bundle_dashboard_if_stale() {
  local prefix=$1 directory=$2 digest
  local stamp=$directory/.bundled-from log=$directory/bundle.log
  digest=$(dashboard_digest)
  if [[ -d $directory/web && -e $stamp && $(<"$stamp") == "$digest" ]]; then return; fi
  ensure_node_modules build || exit
  rm -f -- "$stamp"
  run_logged "$log" in_node node client/web/bundle.ts "$prefix/bin/protoc" "$directory" ||
    fail_with_log "bundling the dashboard" "$log"
  echo "$digest" >"$stamp"
}

# Prints the path of the browser for tests and benchmarks.
find_chromium() {
  local name names=(chromium chromium-browser google-chrome)
  if [[ -n ${TANDEM_CHROMIUM:-} ]]; then names=("$TANDEM_CHROMIUM"); fi
  for name in "${names[@]}"; do type -P -- "$name" && return; done
  return 1
}
