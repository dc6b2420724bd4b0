# shellcheck shell=bash
# Runs servers where nothing else can reach them.

# isolated COMMAND...
# Gives it a network with loopback alone, and mounts, processes and a host name of its own. Whatever
# it started ends with it.
isolated() {
  local options=(--net --mount --uts --pid --mount-proc --kill-child)
  ((EUID == 0)) || options+=(--map-root-user)
  unshare "${options[@]}" true || fail "this check needs root, or user namespaces"
  # The resolver takes a host that has only 127.0.0.1 for one without IPv4.
  ISOLATED=1 unshare "${options[@]}" bash -c \
    'ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost && "$@"; exit' \
    bash "$@"
}
