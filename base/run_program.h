// Running a tool whose complaints matter. CaptureOutput, in process.h, does for the others.

#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "base/process.h"

namespace tandem {

struct EndedProgram {
  // 0 is success. DescribeExit takes any.
  int wait_status = 0;
  std::string output;
  std::string errors;
};

// Kills its process group at the timeout, with DEADLINE_EXCEEDED, or once `cancelled` holds, with
// CANCELLED.
absl::StatusOr<EndedProgram> RunProgram(
    const std::vector<std::string>& argv, const EnvChanges& env, absl::Duration timeout,
    absl::FunctionRef<bool()> cancelled = [] { return false; });

}  // namespace tandem
