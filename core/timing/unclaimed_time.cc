#include "core/timing/unclaimed_time.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/timing/statistics.h"

namespace tandem {
namespace {

// A smaller factor is within the error of the worker's clock.
constexpr double kMinFactor = 1.01;

double BusyCores(const TimeUsed& used) {
  const auto samples = static_cast<double>(used.unclaimed_seconds.size());
  return used.cpu_seconds / (used.claimed_seconds + samples * Mean(used.unclaimed_seconds));
}

}  // namespace

ExtraTime TimeOutsideCalls(const TimeUsed& baseline, const TimeUsed& candidate) {
  // The work between calls is slower after a call that has displaced more of the caches.
  constexpr double kAllowance = 2;
  const std::vector<double>& usual = baseline.unclaimed_seconds;
  const std::vector<double>& found = candidate.unclaimed_seconds;
  const bool in_most_samples = Median(found) > kAllowance * Quantile(usual, 0.75);
  const bool in_a_few_samples = Mean(found) > kAllowance * std::ranges::max(usual);
  if (!in_most_samples && !in_a_few_samples) return {};
  const double excess = (Mean(found) - Mean(usual)) * static_cast<double>(found.size());
  const double factor = 1 + excess / candidate.claimed_seconds;
  if (factor < kMinFactor) return {};
  return {factor, absl::StrFormat("by the worker's clock, the candidate ran %.3g times as long as "
                                  "its calls took",
                                  factor)};
}

ExtraTime TimeOnOtherThreads(const TimeUsed& baseline, const TimeUsed& candidate, double threads) {
  const double cores = BusyCores(candidate);
  const double factor = cores / std::max(threads, BusyCores(baseline));
  if (factor < kMinFactor) return {};
  return {factor, absl::StrFormat("the candidate kept %.2f cores busy, and the job has threads: %g",
                                  cores, threads)};
}

}  // namespace tandem
