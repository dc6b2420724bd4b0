#include "core/history/conditions.h"

#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace tandem {
namespace {

bool IsAmong(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool NamesDriver(std::string_view name) {
  return absl::StrContains(name, "driver") || IsAmong(name, {"firmware", "vbios"});
}

bool NamesMachine(std::string_view name) {
  return IsAmong(name, {"host", "hostname", "machine", "runner", "device_id", "cpu", "gpu",
                        "cpu_info", "gpu_info", "kernel", "locked_clock"});
}

bool NamesCodeUnderTest(std::string_view name) {
  return IsAmong(absl::StripPrefix(name, "baseline_"), {"torch", "torch_git", "libtorch"});
}

std::optional<std::string> UsualValue(std::span<const Conditions> points, const std::string& name) {
  constexpr size_t kMinToForgive = 4;
  std::map<std::string_view, size_t> counts;
  for (const Conditions& point : points) {
    if (const auto found = point.find(name); found != point.end()) ++counts[found->second];
  }
  const size_t needed = points.size() - (points.size() >= kMinToForgive ? 1 : 0);
  for (const auto& [value, count] : counts) {
    if (count >= needed) return std::string(value);
  }
  return std::nullopt;
}

}  // namespace

Conditions ConditionsOf(const v1::Record& record) {
  Conditions conditions;
  for (const v1::Column& column : record.columns()) {
    const std::string name = absl::AsciiStrToLower(column.name());
    if (NamesDriver(name) || NamesMachine(name) || NamesCodeUnderTest(name) ||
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
    // Machines restart too often for that alone to clear a commit.
    if (name == "boot" || NamesCodeUnderTest(name)) continue;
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
  const auto any = [&](bool (*names)(std::string_view)) {
    return std::ranges::any_of(changes, [&](const auto& change) { return names(change.name()); });
  };
  if (any(NamesMachine)) return "machine";
  if (any(NamesDriver)) return "driver";
  return changes.empty() ? "code" : "software";
}

}  // namespace tandem
