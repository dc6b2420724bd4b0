# shellcheck shell=bash
# Paths, messages, locks and logged commands that every script shares.

root=$(readlink -f -- "${BASH_SOURCE[0]%/*}/../..")
cache=${TANDEM_CACHE_DIR:-${XDG_CACHE_HOME:-${HOME:-~}/.cache}/tandem}
cache=$(realpath -m -- "$cache")
# shellcheck disable=SC2034  # Read by the scripts that source this file.
readonly root cache

readonly SETUP_FAILED=3
readonly SECONDS_BETWEEN_PLAIN_UPDATES=20

say() { printf 'tandem: %s\n' "$*" >&2; }

fail() {
  say "$*"
  exit "$SETUP_FAILED"
}

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

bad_usage() {
  say "$*"
  usage >&2
  exit 2
}

# with_lock FILE ACTIVITY COMMAND...
# Runs COMMAND while a subshell holds a lock on FILE. If the script is killed, the subshell keeps
# the lock until COMMAND ends. Programs that COMMAND starts do not inherit the lock.
with_lock() {
  local file=$1 activity=$2
  shift 2
  command -v flock >/dev/null || fail "install flock (package util-linux), then run this again"
  { mkdir -p -- "${file%/*}" && : >>"$file"; } 2>/dev/null || fail "cannot write to ${file%/*}"
  (
    trap 'exit 130' INT
    exec 9>>"$file"
    # Wait a second in silence: a process that finds nothing to do holds the lock only briefly.
    if ! flock --wait 1 9; then
      say "waiting for another process that is $activity"
      flock 9 || fail "cannot lock $file"
    fi
    "$@" 9>&-
  )
}

# Condenses a tool's output to one updating line on a terminal, or else to an occasional
# "[done/total]" line. Prints nothing for a build that is up to date.
show_progress() {
  local line next_update=0 drawn=false
  while IFS= read -r line; do
    case $line in
      '' | 'ninja: '* | *'Re-checking globbed directories'* | *'Checking the commit'*) continue ;;
    esac
    if [[ -t 2 && ${TERM:-dumb} != dumb ]]; then
      # Wrapping is off while drawing, so that a long line can be erased like a short one.
      printf '\r\e[K\e[?7l%s\e[?7h' "${line##*$'\r'}" >&2
      drawn=true
    elif [[ $line =~ ^\[[0-9]+/[0-9]+\] ]] && ((SECONDS >= next_update)); then
      say "$line"
      next_update=$((SECONDS + SECONDS_BETWEEN_PLAIN_UPDATES))
    fi
  done
  if $drawn; then printf '\r\e[K' >&2; fi
}

# run_logged LOG COMMAND...
run_logged() {
  local log=$1
  shift
  "$@" </dev/null 2>&1 | tee -- "$log" | show_progress
  return "${PIPESTATUS[0]}"
}
