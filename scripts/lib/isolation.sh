# shellcheck shell=bash
# Runs servers where nothing else can reach them.

# isolated COMMAND...
# Runs COMMAND with its own mounts, processes and host name, and a network that has only loopback.
# Every process that COMMAND starts is killed when COMMAND ends.
isolated() {
  local options=(--net --mount --uts --pid --mount-proc --kill-child)
  ((EUID == 0)) || options+=(--map-root-user)
  unshare "${options[@]}" true || fail "this check needs root, or user namespaces"
  # Add a second address: the resolver assumes that a host with only 127.0.0.1 has no IPv4.
  ISOLATED=1 unshare "${options[@]}" bash -c \
    'ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost && "$@"; exit' \
    bash "$@"
}
