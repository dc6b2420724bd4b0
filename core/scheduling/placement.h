// Which workers can run which jobs.

#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "tandem/v1/job.pb.h"

namespace tandem {

// A Requirements message, and the part of its override's match that waits for a device.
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
  // As in JobSpec.
  std::string owner;
  std::string device;
  std::string candidate_environment;
  std::string baseline_environment;
  // A side that has one needs a worker that builds commits, and not its environment.
  std::string candidate_commit;
  std::string baseline_commit;
  // On such a worker, the side runs in a commit's build all the same.
  bool candidate_prefers_build = false;
  bool baseline_prefers_build = false;
  std::vector<Requirement> requirements;
  // How long to wait for a worker that meets them.
  int64_t wait_milliseconds = 0;

  static Needs Of(const std::string& batch_id, const v1::JobSpec& job);

  bool RequiresBuilding() const { return !candidate_commit.empty() || !baseline_commit.empty(); }

  auto operator<=>(const Needs&) const = default;
};

// `wanted` is a kind or a model of device, or empty for any.
bool DeviceMatches(const std::string& wanted, const v1::Device& device);

// The candidate's and the baseline's, on a worker that builds commits or on one that does not. Null
// for a side that runs in a commit's build there.
std::array<const std::string*, 2> EnvironmentsNeeded(const Needs& needs, bool builds_commits);

bool CanRun(const v1::Worker& worker, const Needs& needs);

// As CanRun, but an outdated worker counts too.
bool CanRunOnceUpgraded(const v1::Worker& worker, const Needs& needs);

// Why none of these workers can run such a job; empty if one can.
std::string WhyNoneCanRun(std::vector<const v1::Worker*> workers, const Needs& needs);

// Whether a worker could run it but for its requirements, and none can with them.
bool OnlyRequirementsAreUnmet(const std::vector<const v1::Worker*>& workers, const Needs& needs);

}  // namespace tandem
