// The one rule for "is this worker bad?". The scheduler, the gate, `rerun` and `flaky` all ask
// IsBadWorker, and differ only in the evidence that they gather. docs/on-call.md states the rule.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tandem/v1/result.pb.h"

namespace tandem {

// An attempt that passed or failed.
struct JobRun {
  std::string worker_key;
  std::string worker_name;
  bool failed = false;
  v1::ErrorKind error = v1::ERROR_KIND_UNSPECIFIED;
  // The commit that was built for the run, and the version of its PyTorch. Either may be empty.
  std::string commit;
  std::string torch;
  // The model of the worker's device.
  std::string device;
  int64_t attempt = 0;
};

// The evidence for and against one worker.
struct WorkerRecord {
  // Failures on this worker of jobs that passed on another worker with the same model of device.
  int confirmed_failures = 0;
  // Jobs that passed on this worker, and failed on no other.
  int passes = 0;
  // Runs that contradict the suspicion, such as a pass of a job that another worker failed.
  int counterexamples = 0;

  // Adds one job, given all of its runs. `suspect` is any run on this worker.
  void AddJob(const std::vector<JobRun>& runs, const JobRun& suspect);
};

// Scores +1 for a confirmed failure, -1 for a pass and -3 for a counterexample. A worker is bad if
// it scores 2 or more.
bool IsBadWorker(const WorkerRecord& record);

// Returns the last failure if one worker had all of the failures and none of the passes, and at
// least one run passed. Otherwise returns null.
const JobRun* FailureOnOnlyOneWorker(const std::vector<JobRun>& runs);

// Returns the name of the bad worker that caused the failures among one job's `runs`, if any did.
// `other_jobs` is the record of the worker that FailureOnOnlyOneWorker finds, if it finds one.
std::optional<std::string> WorkerToBlame(const std::vector<JobRun>& runs,
                                         const WorkerRecord& other_jobs);

}  // namespace tandem
