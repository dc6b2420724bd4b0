// Other processes, as /proc shows them. One that has gone counts for nothing.

#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <set>
#include <string_view>

#include "absl/time/time.h"

namespace tandem {

// Children, their children and so on.
std::set<pid_t> Descendants(pid_t root);

// False for a zombie too.
bool IsAlive(pid_t pid);

// Kills the descendants of `root` but for `spared`, until none is left alive or a few seconds have
// passed: a process can be stuck inside a device driver. Returns whether all have died.
bool KillDescendants(pid_t root, const std::set<pid_t>& spared = {});

// Memory that no file backs. The first is quick, but counts pages shared with others in full; the
// second divides those among their users.
uint64_t ResidentBytes(pid_t pid);
uint64_t ProportionalBytes(pid_t pid);

// How long the process's main thread has been ready to run but had no core.
absl::Duration TimeKeptWaiting(pid_t pid);

// Summed over threads.
struct CoreUse {
  absl::Duration running;
  // Ready to run, but without a core.
  absl::Duration waiting;
  absl::Duration in_kernel;
  int64_t page_faults = 0;
};

// Of the process and its living descendants, so far.
CoreUse CoreUseOfTree(pid_t root);

// The number after `label` at the start of a line of a file in /proc or /sys; 0 if there is none.
uint64_t NumberAfter(const std::filesystem::path& file, std::string_view label);

}  // namespace tandem
