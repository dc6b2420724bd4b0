#include "core/history/environment_changes.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "absl/status/status_macros.h"

namespace tandem {
namespace {

using ConditionsAt = absl::FunctionRef<absl::StatusOr<Conditions>(size_t)>;

constexpr size_t kMaxProbes = 1000;
// A value must hold for so many probes on each side, which a fleet's hosts rarely do by chance.
// LastingChanges would forgive a stray one among more.
constexpr size_t kConditionsWindow = 3;

// The first point after `before`, and up to `after`, that has the new value.
absl::StatusOr<size_t> Locate(const v1::ConditionChange& change, size_t before, size_t after,
                              ConditionsAt conditions_at) {
  while (before + 1 < after) {
    const size_t middle = before + (after - before) / 2;
    ABSL_ASSIGN_OR_RETURN(Conditions conditions, conditions_at(middle));
    (conditions[change.name()] == change.after(0) ? after : before) = middle;
  }
  return after;
}

}  // namespace

absl::StatusOr<std::vector<ConditionsStep>> FindConditionsSteps(size_t points,
                                                                ConditionsAt conditions_at) {
  std::vector<ConditionsStep> steps;
  if (points < 2) return steps;
  const size_t probes = std::min(points, kMaxProbes);
  const auto point_of = [&](size_t probe) { return probe * (points - 1) / (probes - 1); };
  std::vector<Conditions> probed(probes);
  for (size_t i = 0; i < probes; ++i) {
    ABSL_ASSIGN_OR_RETURN(probed[i], conditions_at(point_of(i)));
  }
  const std::span<const Conditions> all = probed;
  std::map<size_t, std::vector<v1::ConditionChange>> by_point;
  for (size_t i = 1; i < probes; ++i) {
    if (probed[i - 1] == probed[i]) continue;
    for (v1::ConditionChange& change :
         LastingChanges(all.first(i).last(std::min(i, kConditionsWindow)),
                        all.subspan(i, std::min(probes - i, kConditionsWindow)))) {
      ABSL_ASSIGN_OR_RETURN(const size_t point,
                            Locate(change, point_of(i - 1), point_of(i), conditions_at));
      by_point[point].push_back(std::move(change));
    }
  }
  steps.reserve(by_point.size());
  for (auto& [point, changes] : by_point) steps.push_back({point, std::move(changes)});
  return steps;
}

}  // namespace tandem
