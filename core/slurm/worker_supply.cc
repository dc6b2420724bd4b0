#include "core/slurm/worker_supply.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"

namespace tandem {
namespace {

using enum Allocation::State;

// For this long, a new worker is assumed to be importing PyTorch and not yet to have taken a job.
constexpr absl::Duration kStartUpTime = absl::Minutes(1);
// The resolution of Slurm's clock.
constexpr absl::Duration kTick = absl::Seconds(1);
constexpr absl::Duration kMaxPause = absl::Hours(1);

bool IsActive(const Allocation& allocation) {
  return allocation.state == kPending || allocation.state == kRunning;
}

}  // namespace

SupplyPlan WorkerSupply::Plan(int64_t queued_jobs, std::vector<Allocation> allocations,
                              absl::Time now) {
  queued_since_ = queued_jobs > 0 ? std::min(queued_since_, now) : absl::InfiniteFuture();
  for (Allocation& allocation : allocations) {
    allocation.ended = IsActive(allocation) ? now : std::min(allocation.ended, now);
  }
  std::ranges::stable_sort(allocations, {}, &Allocation::ended);
  std::set<std::string> listed;
  for (const Allocation& allocation : allocations) {
    listed.insert(allocation.id);
    if (!judged_.contains(allocation.id)) Judge(allocation);
  }
  std::erase_if(judged_, [&](const std::string& id) { return !listed.contains(id); });

  SupplyPlan plan;
  int64_t starting = 0;
  bool has_trial_worker = false;
  for (const Allocation& allocation : allocations) {
    if (!IsActive(allocation)) continue;
    const bool pending = allocation.state == kPending;
    ++(pending ? plan.pending : plan.running);
    if (pending || now - allocation.started < kStartUpTime) ++starting;
    if (pending && queued_jobs == 0) plan.to_cancel.push_back(allocation.id);
    has_trial_worker |= allocation.submitted > last_failure_time_;
  }
  const int64_t wanted = (queued_jobs + rules_.jobs_per_worker - 1) / rules_.jobs_per_worker;
  const int64_t room = rules_.max_workers - plan.pending - plan.running;
  plan.to_submit = std::max<int64_t>(std::min(wanted - starting, room), 0);
  if (failures_ == 0 || plan.to_submit == 0) return plan;

  const absl::Duration pause =
      std::clamp(rules_.first_pause * (1 << std::min(failures_ - 1, 20)), kTick, kMaxPause);
  const bool paused = now < last_failure_time_ + pause;
  plan.to_submit = paused || has_trial_worker ? 0 : 1;
  plan.held_back = absl::StrCat(
      last_failure_, ", so ",
      paused ? "pausing for " + absl::FormatDuration(pause) : "trying one worker at a time");
  return plan;
}

void WorkerSupply::RecordRefusal(absl::Time now) {
  const absl::Time tick = absl::FromUnixSeconds(absl::ToUnixSeconds(now));
  RecordFailure(tick, tick, "a submission failed");
}

void WorkerSupply::Judge(const Allocation& allocation) {
  if (allocation.state == kPending) return;
  // A worker that cannot take any job would have exited by this time.
  const bool lasted = allocation.ended - allocation.started > kStartUpTime + rules_.idle;
  if (allocation.state == kRunning && !lasted) return;
  if (allocation.state != kRunning) judged_.insert(allocation.id);

  if (allocation.state == kFailed && !lasted) {
    RecordFailure(allocation.submitted, allocation.ended,
                  absl::StrCat("job ", allocation.id, " failed at once"));
  } else if (allocation.state == kFinished && queued_since_ <= allocation.ended - rules_.idle) {
    RecordFailure(allocation.submitted, allocation.ended,
                  absl::StrCat("job ", allocation.id, " exited idle although jobs were queued"));
  } else if ((lasted || allocation.state == kFinished) &&
             allocation.submitted > last_failure_time_) {
    failures_ = 0;
  }
}

void WorkerSupply::RecordFailure(absl::Time submitted, absl::Time ended, std::string what) {
  if (failures_ == 0 || submitted > last_failure_time_) ++failures_;
  last_failure_time_ = std::max(last_failure_time_, ended);
  last_failure_ = std::move(what);
}

}  // namespace tandem
