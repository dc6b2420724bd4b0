#include "core/placement.h"

#include <algorithm>
#include <set>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tandem {
namespace {

// In the order in which they are checked, so that the worker that gets furthest gives the reason.
enum class Obstacle {
  kOtherBatch,
  kDevice,
  kMode,
  kCandidateEnvironment,
  kBaselineEnvironment,
  kBaselineCommit,
  kNone,
};

Obstacle FirstObstacle(const v1::Worker& worker, const Needs& needs) {
  if (!worker.batch_id().empty() && worker.batch_id() != needs.batch_id) {
    return Obstacle::kOtherBatch;
  }
  if (!DeviceMatches(needs.device, worker.device())) return Obstacle::kDevice;
  if (!absl::c_linear_search(worker.modes(), needs.mode)) return Obstacle::kMode;
  if (!absl::c_linear_search(worker.environments(), needs.candidate_environment)) {
    return Obstacle::kCandidateEnvironment;
  }
  if (!absl::c_linear_search(worker.environments(), needs.baseline_environment)) {
    return Obstacle::kBaselineEnvironment;
  }
  return needs.baseline_commit.empty() ? Obstacle::kNone : Obstacle::kBaselineCommit;
}

std::string NoneHas(std::string_view what, const std::string& wanted,
                    const std::set<std::string>& offered) {
  return absl::StrCat("no connected worker has the ", what, " '", wanted,
                      "' (they have: ", absl::StrJoin(offered, ", "), ")");
}

}  // namespace

Needs Needs::Of(const std::string& batch_id, const v1::JobSpec& job) {
  return {.batch_id = batch_id,
          .device = job.device(),
          .mode = job.mode(),
          .candidate_environment = job.candidate().environment(),
          .baseline_environment = job.baseline().environment(),
          .baseline_commit = job.baseline().commit()};
}

bool DeviceMatches(const std::string& wanted, const v1::Device& device) {
  return wanted.empty() || wanted == device.kind() || wanted == device.model();
}

bool CanRun(const v1::Worker& worker, const Needs& needs) {
  return FirstObstacle(worker, needs) == Obstacle::kNone;
}

std::string WhyNoneCanRun(std::vector<const v1::Worker*> workers, const Needs& needs) {
  if (workers.empty()) return "no worker is connected";
  Obstacle furthest = Obstacle::kOtherBatch;
  for (const v1::Worker* worker : workers) {
    furthest = std::max(furthest, FirstObstacle(*worker, needs));
    if (furthest == Obstacle::kNone) return "";
  }
  std::erase_if(workers, [&](const auto* w) { return FirstObstacle(*w, needs) != furthest; });
  std::set<std::string> devices;
  std::set<std::string> modes;
  std::set<std::string> environments;
  for (const v1::Worker* worker : workers) {
    const v1::Device& device = worker->device();
    devices.insert(device.model().empty() ? device.kind() : device.model());
    modes.insert(worker->modes().begin(), worker->modes().end());
    environments.insert(worker->environments().begin(), worker->environments().end());
  }
  switch (furthest) {
    case Obstacle::kDevice:
      return NoneHas("device", needs.device, devices);
    case Obstacle::kMode:
      return NoneHas("mode", needs.mode, modes);
    case Obstacle::kCandidateEnvironment:
      return NoneHas("environment", needs.candidate_environment, environments);
    case Obstacle::kBaselineEnvironment:
      return NoneHas("environment", needs.baseline_environment, environments);
    case Obstacle::kBaselineCommit:
      return absl::StrCat("no connected worker can build the commit '", needs.baseline_commit, "'");
    default:
      return "every connected worker is reserved for another batch";
  }
}

}  // namespace tandem
