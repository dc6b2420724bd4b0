#include "worker/timed_side.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <ranges>

#include "absl/status/status_macros.h"
#include "core/statistics.h"
#include "worker/job_error.h"

namespace tandem {

v1::TimeRequest TimedSide::RequestFor(uint32_t index, uint32_t calls) const {
  v1::TimeRequest request;
  request.set_calls(calls);
  if (draw_) {
    *request.mutable_draw() = *draw_;
    request.mutable_draw()->set_index(index);
  }
  return request;
}

v1::TimeRequest TimedSide::NextRequest(uint32_t calls) const {
  return RequestFor(kFirstTimedIndex + timed_calls_, calls);
}

absl::Status TimedSide::CheckPossible(const v1::TimeReply& reply, uint32_t calls) const {
  const auto is_possible = [](double seconds) { return std::isfinite(seconds) && seconds > 0; };
  if (std::cmp_equal(reply.durations_size(), calls) &&
      std::ranges::all_of(reply.durations(), is_possible) &&
      (!draw_ || std::cmp_equal(reply.summaries_size(), calls))) {
    return absl::OkStatus();
  }
  return JobError(v1::ERROR_KIND_CRASH, "a subject reported impossible times");
}

absl::StatusOr<Sample> TimedSide::WarmUp(uint32_t calls) {
  ABSL_ASSIGN_OR_RETURN(Sample sample, timer_("warmup", RequestFor(warm_up_calls_, calls)));
  ABSL_RETURN_IF_ERROR(CheckPossible(sample.reply, calls));
  warm_up_calls_ += calls;
  return sample;
}

absl::StatusOr<double> TimedSide::TakeSample(uint32_t lead_in, uint32_t calls) {
  ABSL_ASSIGN_OR_RETURN(Sample sample, timer_("timing", NextRequest(lead_in + calls)));
  std::ranges::copy(sample.reply.durations() | std::views::drop(lead_in),
                    std::back_inserter(call_seconds_));
  std::ranges::copy(sample.reply.first_token_seconds() | std::views::drop(lead_in),
                    std::back_inserter(first_token_seconds_));
  return Record(std::move(sample), lead_in, calls);
}

absl::StatusOr<double> TimedSide::Record(Sample sample, uint32_t lead_in, uint32_t calls) {
  ABSL_RETURN_IF_ERROR(CheckPossible(sample.reply, lead_in + calls));
  const std::span<const double> durations(sample.reply.durations());
  const double claimed = std::reduce(durations.begin(), durations.end());
  timed_calls_ += lead_in + calls;
  compiled_while_timed_ |= sample.reply.compiled();
  seconds_ += std::max(sample.running_seconds, claimed);
  time_used_.claimed_seconds += claimed;
  time_used_.unclaimed_seconds.push_back(std::max(sample.running_seconds - claimed, 0.0));
  std::ranges::move(*sample.reply.mutable_summaries(), std::back_inserter(summaries_));
  return Mean(durations.subspan(lead_in));
}

}  // namespace tandem
