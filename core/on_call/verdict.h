// What several runs of the same thing show together. docs/on-call.md has the rules.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tandem/v1/on_call.pb.h"

namespace tandem {

// An attempt that passed or failed.
struct JobRun {
  // As MachineOf gives it, and its name.
  std::string machine;
  std::string worker;
  bool failed = false;
  v1::ErrorKind error = v1::ERROR_KIND_UNSPECIFIED;
  // The commit that was built for it, if one was, and its PyTorch, if it came so far as to tell.
  std::string commit;
  std::string torch;
  // The name of its worker's device.
  std::string device;
};

// How a worker did with other jobs around the time of a failure.
struct WorkerRecord {
  uint32_t passed = 0;
  // It failed them, and they passed on other workers.
  uint32_t failed_alone = 0;
};

// The last failure, if all are on one worker that has no pass, and there are passes on others.
std::optional<size_t> FailureOfLoneWorker(const std::vector<JobRun>& runs);

// `record` is that of the lone worker, if there is one. Each fills in all that follows from the
// runs, of which a flaky series has both kinds.
v1::JobVerdict JudgeRuns(const std::vector<JobRun>& runs, const WorkerRecord& record);
v1::FlakySeries JudgeFlakyRuns(const std::vector<JobRun>& runs, const WorkerRecord& record);

}  // namespace tandem
