#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "server/dashboard/queries.h"
#include "server/scheduling/scheduler.h"

namespace tandem::dashboard {

v1::GetQueueResponse GetQueue(Scheduler& scheduler) {
  std::map<std::pair<std::string, Priority>, v1::QueueDepth> depths;
  for (const JobQueue::Backlog& backlog : scheduler.queue().Backlogs()) {
    v1::QueueDepth& depth = depths[{backlog.lane.needs.device, backlog.lane.priority}];
    depth.set_device(backlog.lane.needs.device);
    depth.set_priority(Word(backlog.lane.priority));
    depth.set_jobs(depth.jobs() + backlog.work.jobs);
    if (!backlog.runnable) depth.set_unrunnable_jobs(depth.unrunnable_jobs() + backlog.work.jobs);
    depth.set_longest_wait_seconds(std::max(
        depth.longest_wait_seconds(), absl::ToDoubleSeconds(scheduler.Now() - backlog.since)));
  }
  v1::GetQueueResponse response;
  for (auto& [key, depth] : depths) *response.add_depths() = std::move(depth);
  response.set_running_jobs(scheduler.leases().by_job().size());
  response.set_active_workers(
      std::ranges::count_if(scheduler.ViewWorkers(), [](const v1::WorkerStatus& status) {
        return !status.offline() && status.state() == v1::WORKER_STATE_ACTIVE;
      }));
  return response;
}

}  // namespace tandem::dashboard
