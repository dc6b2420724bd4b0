#include "core/scheduling/placement.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/batch/device_names.h"
#include "core/batch/overrides.h"
#include "core/batch/vocabulary.h"
#include "core/scheduling/builds.h"
#include "core/timing/method.h"

namespace tandem {
namespace {

// Reasons why a worker cannot run a job, in the order of checking. The worker that passes the most
// checks gives the job's waiting reason.
enum class Obstacle {
  kOtherBatch,
  kDevice,
  kEnvironment,
  kCommit,
  kRequirement,
  kVersion,
  kNone,
};

constexpr double kDefaultWaitSeconds = 30;
constexpr double kGigabyte = 1e9;

bool HasPackage(const v1::Worker& worker, const std::string& environment, const std::string& name) {
  const auto list = worker.packages().find(environment);
  return list != worker.packages().end() &&
         absl::c_linear_search(list->second.names(), PackageKey(name));
}

// Returns the first needed environment that the worker lacks, or null.
const std::string* MissingEnvironment(const v1::Worker& worker, const Needs& needs) {
  for (const std::string* name : EnvironmentsNeeded(needs, worker.builds_commits())) {
    if (name != nullptr && !absl::c_linear_search(worker.environments(), *name)) return name;
  }
  return nullptr;
}

// Describes the first requirement that the worker does not meet. Returns "" if it meets them all.
std::string UnmetRequirement(const v1::Worker& worker, const Needs& needs) {
  const v1::Device& device = worker.device();
  for (const Requirement& needed : needs.requirements) {
    if (!AppliesOn(needed.device_glob, needed.dtype_glob, needed.job_dtype, device)) continue;
    if (!DeviceMatches(needed.device, device)) return absl::StrCat("the device ", needed.device);
    // A device that does not report its memory may try the job.
    if (device.memory_bytes() > 0 && device.memory_bytes() < needed.memory_bytes) {
      return absl::StrFormat("%g GB of memory",
                             static_cast<double>(needed.memory_bytes) / kGigabyte);
    }
    if (needed.bfloat16 && device.lacks_bfloat16()) return "bfloat16";
    for (const std::string& package : needed.packages) {
      // The packages of a commit's build are unknown, so only environments are checked.
      for (const std::string* name : EnvironmentsNeeded(needs, worker.builds_commits())) {
        if (name != nullptr && !HasPackage(worker, *name, package)) {
          return absl::StrCat("the Python package ", package);
        }
      }
    }
  }
  return "";
}

void AddRequirements(const v1::JobSpec& job, Needs& needs) {
  double wait_seconds = job.dtype() == "bfloat16" ? kDefaultWaitSeconds : 0;
  std::optional<double> stated_wait;
  if (job.dtype() == "bfloat16") needs.requirements.push_back({.bfloat16 = true});
  for (const v1::Override& override : job.overrides()) {
    if (!override.has_requires_()) continue;
    const v1::Requirements& needed = override.requires_();
    needs.requirements.push_back({override.match().device(),
                                  override.match().dtype(),
                                  job.dtype(),
                                  needed.device(),
                                  static_cast<uint64_t>(needed.memory_gb() * kGigabyte),
                                  {needed.packages().begin(), needed.packages().end()},
                                  needed.bfloat16()});
    wait_seconds = kDefaultWaitSeconds;
    if (needed.has_wait_seconds()) stated_wait = needed.wait_seconds();
  }
  needs.wait_milliseconds = static_cast<int64_t>(1000 * stated_wait.value_or(wait_seconds));
}

Obstacle FirstObstacle(const v1::Worker& worker, const Needs& needs) {
  if (!worker.batch_id().empty() && worker.batch_id() != needs.batch_id &&
      worker.batch_id() != needs.owner) {
    return Obstacle::kOtherBatch;
  }
  if (!DeviceMatches(needs.device, worker.device())) return Obstacle::kDevice;
  if (MissingEnvironment(worker, needs) != nullptr) return Obstacle::kEnvironment;
  if (needs.RequiresBuilding() && !worker.builds_commits()) return Obstacle::kCommit;
  if (!UnmetRequirement(worker, needs).empty()) return Obstacle::kRequirement;
  return IsOutdated(worker.version()) ? Obstacle::kVersion : Obstacle::kNone;
}

Obstacle FurthestObstacle(const std::vector<const v1::Worker*>& workers, const Needs& needs) {
  Obstacle furthest = Obstacle::kOtherBatch;
  for (const v1::Worker* worker : workers) {
    furthest = std::max(furthest, FirstObstacle(*worker, needs));
    if (furthest == Obstacle::kNone) break;
  }
  return furthest;
}

std::string DescribeMissing(std::string_view what, const std::string& wanted,
                            const std::set<std::string>& offered) {
  return absl::StrCat("no connected worker has the ", what, " '", wanted,
                      "' (they have: ", absl::StrJoin(offered, ", "), ")");
}

// Names the baseline's environment if some worker lacks only that, and otherwise the candidate's.
std::string DescribeMissingEnvironment(const std::vector<const v1::Worker*>& workers,
                                       const Needs& needs) {
  std::map<const std::string*, std::set<std::string>> offered;
  for (const v1::Worker* worker : workers) {
    offered[MissingEnvironment(*worker, needs)].insert(worker->environments().begin(),
                                                       worker->environments().end());
  }
  const std::string* missing = offered.contains(&needs.baseline_environment)
                                   ? &needs.baseline_environment
                                   : &needs.candidate_environment;
  return DescribeMissing("environment", *missing, offered[missing]);
}

}  // namespace

Needs Needs::Of(const std::string& batch_id, const v1::JobSpec& job) {
  Needs needs{.batch_id = batch_id,
              .owner = job.owner(),
              .device = job.device(),
              .candidate_environment = job.candidate().environment(),
              .baseline_environment = job.baseline().environment(),
              .candidate_commit = BuiltCommit(job, job.candidate()),
              .baseline_commit = BuiltCommit(job, job.baseline())};
  needs.candidate_prefers_build = !job.preferred_build().empty();
  needs.baseline_prefers_build = needs.candidate_prefers_build && BaselineFollowsCandidate(job);
  if (job.build_rule() == v1::BUILD_RULE_IF_POSSIBLE) {
    needs.candidate_prefers_build |= !job.candidate().commit().empty();
    needs.baseline_prefers_build |= !job.baseline().commit().empty();
  }
  AddRequirements(job, needs);
  return needs;
}

bool DeviceMatches(const std::string& wanted, const v1::Device& device) {
  if (wanted == kAnyGpu) return device.kind() != kCpu;
  return wanted.empty() || wanted == device.kind() || wanted == device.model();
}

std::array<const std::string*, 2> EnvironmentsNeeded(const Needs& needs, bool builds_commits) {
  const auto is_built = [&](const std::string& commit, bool prefers_build) {
    return !commit.empty() || (prefers_build && builds_commits);
  };
  const bool candidate = is_built(needs.candidate_commit, needs.candidate_prefers_build);
  const bool baseline = is_built(needs.baseline_commit, needs.baseline_prefers_build);
  return {candidate ? nullptr : &needs.candidate_environment,
          baseline ? nullptr : &needs.baseline_environment};
}

bool CanRun(const v1::Worker& worker, const Needs& needs) {
  return FirstObstacle(worker, needs) == Obstacle::kNone;
}

bool CanRunOnceUpgraded(const v1::Worker& worker, const Needs& needs) {
  return FirstObstacle(worker, needs) >= Obstacle::kVersion;
}

std::string WhyNoneCanRun(std::vector<const v1::Worker*> workers, const Needs& needs) {
  if (workers.empty()) return "no worker is connected";
  const Obstacle furthest = FurthestObstacle(workers, needs);
  if (furthest == Obstacle::kNone) return "";
  std::erase_if(workers, [&](const auto* w) { return FirstObstacle(*w, needs) != furthest; });
  std::set<std::string> devices;
  for (const v1::Worker* worker : workers) {
    const v1::Device& device = worker->device();
    devices.insert(device.model().empty() ? device.kind() : device.model());
  }
  switch (furthest) {
    case Obstacle::kDevice:
      return DescribeMissing("device", needs.device, devices);
    case Obstacle::kEnvironment:
      return DescribeMissingEnvironment(workers, needs);
    case Obstacle::kCommit:
      return absl::StrCat(
          "no connected worker can build the commit '",
          needs.baseline_commit.empty() ? needs.candidate_commit : needs.baseline_commit,
          "', as none has --provision");
    case Obstacle::kVersion:
      return absl::StrCat("every connected worker that could run it is older than tandem ",
                          kOldestWorkerVersion, "; upgrade the workers");
    case Obstacle::kRequirement:
      return absl::StrCat("it requires ", UnmetRequirement(*workers.front(), needs),
                          ", and no connected worker has all that it requires (they have: ",
                          absl::StrJoin(devices, ", "), ")");
    default:
      return "every connected worker is reserved for another batch";
  }
}

bool OnlyRequirementsAreUnmet(const std::vector<const v1::Worker*>& workers, const Needs& needs) {
  return FurthestObstacle(workers, needs) == Obstacle::kRequirement;
}

}  // namespace tandem
