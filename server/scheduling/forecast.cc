#include "server/scheduling/forecast.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

namespace tandem {
namespace {

using Backlog = JobQueue::Backlog;

double SecondsLeft(const HeldLease& lease, const ForecastInput& input) {
  return std::max(0.0, lease.job.expected_seconds.value_or(input.typical_seconds) -
                           absl::ToDoubleSeconds(input.now - lease.start));
}

// Returns the seconds of queued work that workers like `worker` do up to the end of `own`.
double SecondsAhead(const Backlog& own, const v1::Worker& worker,
                    const std::vector<Backlog>& backlogs, double typical_seconds) {
  double before = 0;
  double own_seconds = 0;
  std::map<std::string, double> by_other_submitter;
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
      by_other_submitter[other.lane.submitter] += seconds;
    } else if (other.batch <= own.batch) {
      own_seconds += seconds;
    }
  }
  // Every other submitter gets as much time as this submitter, until its own work runs out.
  for (const auto& [submitter, seconds] : by_other_submitter)
    before += std::min(seconds, own_seconds);
  return before + own_seconds;
}

std::optional<double> SecondsToClear(const Backlog& own, const std::vector<Backlog>& backlogs,
                                     const ForecastInput& input) {
  const Needs needs = NeedsIn(own.lane, own.batch_id);
  std::set<std::string_view> capable_workers;
  const v1::Worker* example = nullptr;
  for (const v1::Worker* worker : input.workers) {
    if (!CanRun(*worker, needs)) continue;
    capable_workers.insert(worker->id());
    example = worker;
  }
  if (example == nullptr) return std::nullopt;
  double seconds = SecondsAhead(own, *example, backlogs, input.typical_seconds);
  for (const auto& [job, lease] : input.leases.by_job()) {
    if (capable_workers.contains(lease.attempt.worker_id)) seconds += SecondsLeft(lease, input);
  }
  return std::max(seconds / static_cast<double>(capable_workers.size()),
                  own.longest_seconds.value_or(input.typical_seconds));
}

}  // namespace

std::optional<absl::Duration> TimeToFinish(const std::string& batch_id,
                                           const ForecastInput& input) {
  std::vector<double> ends;
  for (const auto& [job, lease] : input.leases.by_job()) {
    if (lease.job.needs.batch_id == batch_id) ends.push_back(SecondsLeft(lease, input));
  }
  const std::vector<Backlog> backlogs = input.queue.Backlogs();
  for (const Backlog& backlog : backlogs) {
    if (backlog.batch_id != batch_id) continue;
    const std::optional<double> seconds = SecondsToClear(backlog, backlogs, input);
    if (!seconds) return std::nullopt;
    ends.push_back(*seconds);
  }
  if (ends.empty()) return std::nullopt;
  return absl::Seconds(std::ranges::max(ends));
}

}  // namespace tandem
