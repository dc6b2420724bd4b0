#include "core/history/confirmation.h"

#include <algorithm>

#include "core/history/metrics.h"
#include "core/timing/slowdown.h"

namespace tandem {

namespace {

std::optional<double> ChangeOfTime(const v1::Change& change) {
  if (change.before() <= 0 || change.after() <= 0) return std::nullopt;
  if (change.metric() == kLatency) return change.after() / change.before() - 1;
  if (change.metric() == kSpeedup) return change.before() / change.after() - 1;
  return std::nullopt;
}

}  // namespace

std::optional<double> SlowdownOf(const v1::Change& change) {
  return change.regression() ? ChangeOfTime(change) : std::nullopt;
}

std::string FormatSize(const v1::Change& change) {
  const std::optional<double> time = ChangeOfTime(change);
  return time && !change.baseline_moved() ? FormatSlowdown(100 * *time)
                                          : FormatPercent(change.percent());
}

bool PairedRunCanConfirm(const v1::Change& change) {
  // A paired run gives both sides today's machine and driver, and never runs the series' baseline.
  return SlowdownOf(change) && change.cause() != "machine" && change.cause() != "driver" &&
         !change.baseline_moved();
}

void SummarizeFollowUps(v1::Alert& alert) {
  for (const std::string_view word : {kConfirmed, kConfirming, kNotReproduced, kUnconfirmed}) {
    if (std::ranges::none_of(alert.changes(), [&](const v1::Change& change) {
          return change.confirmation() == word;
        })) {
      continue;
    }
    alert.set_confirmation(word);
    break;
  }
  const auto searched = std::ranges::find_if(
      alert.changes(), [](const v1::Change& change) { return !change.bisection_id().empty(); });
  if (searched == alert.changes().end()) return;
  alert.set_bisection_id(searched->bisection_id());
  alert.set_bisection_summary(searched->bisection_summary());
  alert.set_culprit(searched->culprit());
}

}  // namespace tandem
