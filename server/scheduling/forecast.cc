#include "server/scheduling/forecast.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

namespace tandem {
namespace {

using Backlog = JobQueue::Backlog;

double SecondsLeft(const HeldLease& lease, const ForecastInput& outlook) {
  return std::max(0.0, lease.job.expected_seconds.value_or(outlook.typical_seconds) -
                           absl::ToDoubleSeconds(outlook.now - lease.start));
}

// The queued work that such a worker will have done by the time that `own` is done.
double SecondsAhead(const Backlog& own, const v1::Worker& worker,
                    const std::vector<Backlog>& backlogs, double typical_seconds) {
  double before = 0;
  double submitters = 0;
  std::map<std::string, double> rivals;
  for (const Backlog& other : backlogs) {
    if (other.lane.priority < own.lane.priority ||
        !CanRun(worker, NeedsIn(other.lane, other.batch_id))) {
      continue;
    }
    const double seconds = other.work.known_seconds +
                           typical_seconds * static_cast<double>(other.work.jobs_of_unknown_length);
    if (other.lane.priority > own.lane.priority) {
      before += seconds;
    } else if (other.lane.submitter != own.lane.submitter) {
      rivals[other.lane.submitter] += seconds;
    } else if (other.batch <= own.batch) {
      submitters += seconds;
    }
  }
  // Each rival gets as much time as this submitter, for as long as it has work.
  for (const auto& [rival, seconds] : rivals) before += std::min(seconds, submitters);
  return before + submitters;
}

std::optional<double> SecondsToClear(const Backlog& own, const std::vector<Backlog>& backlogs,
                                     const ForecastInput& outlook) {
  const Needs needs = NeedsIn(own.lane, own.batch_id);
  std::set<std::string_view> able;
  const v1::Worker* example = nullptr;
  for (const v1::Worker* worker : outlook.workers) {
    if (!CanRun(*worker, needs)) continue;
    able.insert(worker->id());
    example = worker;
  }
  if (example == nullptr) return std::nullopt;
  double seconds = SecondsAhead(own, *example, backlogs, outlook.typical_seconds);
  for (const auto& [job, lease] : outlook.leases.by_job()) {
    if (able.contains(lease.attempt.worker_id)) seconds += SecondsLeft(lease, outlook);
  }
  return std::max(seconds / static_cast<double>(able.size()),
                  own.longest_seconds.value_or(outlook.typical_seconds));
}

}  // namespace

std::optional<absl::Duration> TimeToFinish(const std::string& batch_id,
                                           const ForecastInput& outlook) {
  std::vector<double> ends;
  for (const auto& [job, lease] : outlook.leases.by_job()) {
    if (lease.job.needs.batch_id == batch_id) ends.push_back(SecondsLeft(lease, outlook));
  }
  const std::vector<Backlog> backlogs = outlook.queue.Backlogs();
  for (const Backlog& backlog : backlogs) {
    if (backlog.batch_id != batch_id) continue;
    const std::optional<double> seconds = SecondsToClear(backlog, backlogs, outlook);
    if (!seconds) return std::nullopt;
    ends.push_back(*seconds);
  }
  if (ends.empty()) return std::nullopt;
  return absl::Seconds(std::ranges::max(ends));
}

}  // namespace tandem
