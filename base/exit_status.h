#pragma once

#include <sys/wait.h>

namespace tandem {

enum class Exit { kFine = 0, kJobFailed = 1, kBadInput = 2, kServiceFailed = 3 };

// Whether a worker of ours ended because it cannot run jobs, however often it is started.
inline bool WasRefused(int wait_status) {
  return WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == static_cast<int>(Exit::kBadInput);
}

}  // namespace tandem
