# shellcheck shell=bash disable=SC2154  # root and cache come from common.sh.
# Functions that build the C++ with the pinned toolchain, ignoring the user's compiler settings.

# shellcheck source=lib/dashboard.sh
source "$root/scripts/lib/dashboard.sh"

readonly MEMORY_PER_JOB=$((1536 * 1024 * 1024))
readonly MAX_ERROR_LINES=300

# Prints how many compilers to run at once: one for each core, or fewer if memory is short.
parallel_jobs() {
  local cores memory limit file
  # nproc obeys these variables, which people who run benchmarks often set to 1.
  cores=$(OMP_NUM_THREADS='' OMP_THREAD_LIMIT='' nproc)
  memory=$(($(sed -n 's/^MemAvailable: *\([0-9]*\).*/\1/p' /proc/meminfo) * 1024))
  for file in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
    if [[ -r $file ]] && read -r limit <"$file" && [[ $limit != max ]] && ((limit < memory)); then
      memory=$limit
    fi
  done
  local fitting=$((memory / MEMORY_PER_JOB))
  echo $((fitting < 1 ? 1 : fitting < cores ? fitting : cores))
}

# in_toolchain PREFIX COMMAND...
# Runs COMMAND in an empty environment, which keeps out CXXFLAGS, CPATH, LD_LIBRARY_PATH and the
# like. ccache sees paths relative to the checkout, so that all clones share one cache.
in_toolchain() {
  local prefix=$1
  shift
  env -i PATH="$prefix/bin:/usr/bin:/bin" HOME="${HOME:-}" TMPDIR="${TMPDIR:-/tmp}" LC_ALL=C \
    CCACHE_DIR="$cache/ccache" CCACHE_BASEDIR="$root" CCACHE_NOHASHDIR=1 \
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime "$@"
}

# Prints the errors in a log, without the steps that succeeded, and exits.
fail_with_log() {
  local activity=$1 log=$2
  sed -E '/^(\[[0-9]+\/[0-9]+\] |ninja: Entering )/d; /^FAILED: /{n;d}' -- "$log" |
    sed -n "1,${MAX_ERROR_LINES}p" >&2
  fail "$activity failed; the whole log is $log"
}

# configure_if_stale PREFIX DIRECTORY [CMAKE_OPTION...]
configure_if_stale() {
  local prefix=$1 directory=$2
  shift 2
  local stamp=$directory/.configured-with
  local options=(
    -S "$root" -B "$directory" -G Ninja -DCMAKE_BUILD_TYPE=Release
    -DCMAKE_PREFIX_PATH="$prefix" -DCMAKE_CXX_COMPILER="$prefix/bin/g++"
    -DCMAKE_CXX_COMPILER_LAUNCHER="$prefix/bin/ccache" "$@"
  )
  # The options name the checkout and the environment, so a move or a new pin reconfigures.
  if [[ -e $directory/build.ninja && -e $stamp && $(<"$stamp") == "${options[*]}" ]]; then
    return
  fi
  say "configuring $directory"
  rm -f -- "$stamp"
  run_logged "$directory/configure.log" in_toolchain "$prefix" cmake --fresh "${options[@]}" ||
    fail_with_log configuring "$directory/configure.log"
  echo "${options[*]}" >"$stamp"
}

configure_and_build() {
  local prefix=$1 directory=$2 argument options=() targets=()
  shift 2
  for argument; do
    if [[ $argument == -D* ]]; then options+=("$argument"); else targets+=("$argument"); fi
  done
  bundle_dashboard_if_stale "$prefix" "$directory"
  configure_if_stale "$prefix" "$directory" "${options[@]}"
  run_logged "$directory/build.log" \
    in_toolchain "$prefix" ninja -C "$directory" -j "$(parallel_jobs)" -k 0 "${targets[@]}" ||
    fail_with_log building "$directory/build.log"
}

# build PREFIX DIRECTORY [-DOPTION=VALUE...] [TARGET...]
build() { with_lock "$2/.lock" "building in $2" configure_and_build "$@"; }

# run_unit_tests DIRECTORY [CTEST_ARGUMENT...]
run_unit_tests() {
  ctest --output-on-failure --no-tests=error --timeout 300 --parallel "$(parallel_jobs)" \
    --test-dir "$@"
}
