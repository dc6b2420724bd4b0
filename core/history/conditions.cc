#include "core/history/conditions.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace tandem {
namespace {

bool IsAmong(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool IsDriver(std::string_view name) {
  return absl::StrContains(name, "driver") || IsAmong(name, {"firmware", "vbios"});
}

bool IsMachine(std::string_view name) {
  return IsAmong(name, {"host", "hostname", "machine", "runner", "device_id", "cpu", "gpu",
                        "cpu_info", "gpu_info", "kernel", "locked_clock"});
}

bool IsCodeUnderTest(std::string_view name) {
  return IsAmong(absl::StripPrefix(name, "baseline_"), {"torch", "torch_git", "libtorch"});
}

std::optional<std::string> UsualValue(std::span<const Conditions> points, const std::string& name) {
  constexpr size_t kMinPointsToAllowOutlier = 4;
  std::map<std::string_view, size_t> counts;
  for (const Conditions& point : points) {
    if (const auto found = point.find(name); found != point.end()) ++counts[found->second];
  }
  const size_t needed = points.size() - (points.size() >= kMinPointsToAllowOutlier ? 1 : 0);
  for (const auto& [value, count] : counts) {
    if (count >= needed) return std::string(value);
  }
  return std::nullopt;
}

using ConditionsAt = absl::FunctionRef<absl::StatusOr<Conditions>(size_t)>;

constexpr size_t kMaxSampledPoints = 1000;
// A step needs this many equal samples before it and after it. In a fleet, one host rarely runs
// three samples in a row by chance. With four or more, UsualValue would tolerate an outlier.
constexpr size_t kConditionsWindow = 3;

// Returns the first point in (`low`, `high`] that has the new value, by binary search.
absl::StatusOr<size_t> FindFirstChanged(const v1::ConditionChange& change, size_t low, size_t high,
                                        ConditionsAt conditions_at) {
  const std::string& new_value = change.after(0);
  while (low + 1 < high) {
    const size_t middle = low + (high - low) / 2;
    ABSL_ASSIGN_OR_RETURN(Conditions conditions, conditions_at(middle));
    if (conditions[change.name()] == new_value) {
      high = middle;
    } else {
      low = middle;
    }
  }
  return high;
}

}  // namespace

Conditions ConditionsOf(const v1::Record& record) {
  Conditions conditions;
  for (const v1::Column& column : record.columns()) {
    const std::string name = absl::AsciiStrToLower(column.name());
    if (IsDriver(name) || IsMachine(name) || IsCodeUnderTest(name) ||
        IsAmong(name, {"cuda", "rocm", "triton", "python"})) {
      conditions[name] = column.value();
    }
  }
  return conditions;
}

std::vector<v1::ConditionChange> LastingChanges(std::span<const Conditions> before,
                                                std::span<const Conditions> after) {
  std::set<std::string> names;
  for (const Conditions& point : after) {
    for (const auto& [name, value] : point) names.insert(name);
  }
  std::vector<v1::ConditionChange> changes;
  for (const std::string& name : names) {
    // "boot" is the kernel's boot id. Machines restart too often for that to explain a change.
    if (name == "boot" || IsCodeUnderTest(name)) continue;
    const std::optional<std::string> old_value = UsualValue(before, name);
    const std::optional<std::string> new_value = UsualValue(after, name);
    if (!old_value || !new_value || old_value == new_value) continue;
    v1::ConditionChange& change = changes.emplace_back();
    change.set_name(name);
    change.add_before(*old_value);
    change.add_after(*new_value);
  }
  return changes;
}

std::string_view CauseOf(std::span<const v1::ConditionChange> changes) {
  const auto any = [&](bool (*matches)(std::string_view)) {
    return std::ranges::any_of(changes, [&](const auto& change) { return matches(change.name()); });
  };
  if (any(IsMachine)) return "machine";
  if (any(IsDriver)) return "driver";
  return changes.empty() ? "code" : "software";
}

absl::StatusOr<std::vector<ConditionsStep>> FindConditionsSteps(size_t points,
                                                                ConditionsAt conditions_at) {
  std::vector<ConditionsStep> steps;
  if (points < 2) return steps;
  const size_t samples = std::min(points, kMaxSampledPoints);
  const auto point_of = [&](size_t sample) { return sample * (points - 1) / (samples - 1); };
  std::vector<Conditions> sampled(samples);
  for (size_t i = 0; i < samples; ++i) {
    ABSL_ASSIGN_OR_RETURN(sampled[i], conditions_at(point_of(i)));
  }
  const std::span<const Conditions> all = sampled;
  std::map<size_t, std::vector<v1::ConditionChange>> by_point;
  for (size_t i = 1; i < samples; ++i) {
    if (sampled[i - 1] == sampled[i]) continue;
    for (v1::ConditionChange& change :
         LastingChanges(all.first(i).last(std::min(i, kConditionsWindow)),
                        all.subspan(i, std::min(samples - i, kConditionsWindow)))) {
      ABSL_ASSIGN_OR_RETURN(const size_t point,
                            FindFirstChanged(change, point_of(i - 1), point_of(i), conditions_at));
      by_point[point].push_back(std::move(change));
    }
  }
  steps.reserve(by_point.size());
  for (auto& [point, changes] : by_point) steps.push_back({point, std::move(changes)});
  return steps;
}

}  // namespace tandem
