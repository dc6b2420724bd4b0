// Decides which workers can run which jobs.

#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "tandem/v1/job.pb.h"

namespace tandem {

// One override's `requires`, with the parts of its `match` that depend on the worker's device.
struct Requirement {
  std::string device_glob;
  std::string dtype_glob;
  std::string job_dtype;
  std::string device;
  uint64_t memory_bytes = 0;
  std::vector<std::string> packages;
  bool bfloat16 = false;

  auto operator<=>(const Requirement&) const = default;
};

// What a job needs of its worker. Jobs with equal needs queue together.
struct Needs {
  std::string batch_id;
  // The same as JobSpec.owner.
  std::string owner;
  std::string device;
  std::string candidate_environment;
  std::string baseline_environment;
  // A side with a commit needs a worker that builds commits, and does not need its environment.
  std::string candidate_commit;
  std::string baseline_commit;
  // The side runs in a commit's build if the worker builds commits, or else in its environment.
  bool candidate_prefers_build = false;
  bool baseline_prefers_build = false;
  std::vector<Requirement> requirements;
  // How long to wait for a worker that meets the requirements.
  int64_t wait_milliseconds = 0;

  static Needs Of(const std::string& batch_id, const v1::JobSpec& job);

  bool RequiresBuilding() const { return !candidate_commit.empty() || !baseline_commit.empty(); }

  auto operator<=>(const Needs&) const = default;
};

// Returns whether the device matches `wanted`: a kind, a model, or empty for any device.
bool DeviceMatches(const std::string& wanted, const v1::Device& device);

// Returns the candidate's and the baseline's environment. An entry is null if, on a worker with
// this `builds_commits`, the side runs in a commit's build.
std::array<const std::string*, 2> EnvironmentsNeeded(const Needs& needs, bool builds_commits);

bool CanRun(const v1::Worker& worker, const Needs& needs);

// Returns the same as CanRun, but ignores the worker's version.
bool CanRunOnceUpgraded(const v1::Worker& worker, const Needs& needs);

// Returns why none of the workers can run such a job, or an empty string if one of them can.
std::string WhyNoneCanRun(std::vector<const v1::Worker*> workers, const Needs& needs);

// Returns whether no worker can run the job, but some worker fails only on the job's `requires`.
bool OnlyRequirementsAreUnmet(const std::vector<const v1::Worker*>& workers, const Needs& needs);

}  // namespace tandem
