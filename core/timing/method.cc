#include "core/timing/method.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/text/text.h"
#include "core/timing/speedup.h"

namespace tandem {
namespace {

// Returns the major and minor numbers, or nothing if the text is not a version.
std::optional<std::pair<int, int>> ParseVersion(std::string_view version) {
  const std::vector<std::string_view> parts = absl::StrSplit(version, '.');
  std::pair<int, int> numbers;
  if (parts.size() < 2 || !absl::SimpleAtoi(parts[0], &numbers.first) ||
      !absl::SimpleAtoi(parts[1], &numbers.second)) {
    return std::nullopt;
  }
  return numbers;
}

std::string_view ConditionOf(const v1::Result& result, std::string_view name) {
  const auto found = result.conditions().find(name);
  return found == result.conditions().end() ? std::string_view() : found->second;
}

uint32_t RevisionOf(const v1::Result& result) {
  const auto timed = std::ranges::find_if(result.cases(), &v1::Result::has_timing);
  if (timed != result.cases().end()) return timed->timing().method();
  if (result.has_timing()) return result.timing().method();
  return IsOutdated(ConditionOf(result, "tandem")) ? 0 : kTimingMethod;
}

// Inverts Method::Name: returns the method and the settings' suffix.
std::optional<std::pair<Method, std::string_view>> SplitName(std::string_view name) {
  if (!absl::ConsumePrefix(&name, kTurns)) return std::nullopt;
  Method method;
  if (absl::ConsumePrefix(&name, "_v")) {
    const std::string_view digits = name.substr(0, name.find('_'));
    if (!absl::SimpleAtoi(digits, &method.revision)) return std::nullopt;
    name.remove_prefix(digits.size());
    method.tuning = absl::ConsumePrefix(&name, "_tuned");
    method.fallback_random = absl::ConsumeSuffix(&name, kFallbackRandomSuffix);
  } else {
    method.tuning = !absl::ConsumePrefix(&name, "_untuned");
  }
  if (!name.empty() && name.front() != '_') return std::nullopt;
  return std::pair(method, name);
}

}  // namespace

bool IsOutdated(std::string_view version) {
  const auto numbers = ParseVersion(version);
  return numbers && numbers < ParseVersion(kOldestWorkerVersion);
}

std::string UpgradeAdvice(std::string_view version) {
  return absl::StrCat("this worker is tandem ", Printable(version),
                      ", whose timing method is outdated, so it gets no job; upgrade it to ",
                      kOldestWorkerVersion, " or later");
}

Method Method::Of(const v1::JobSpec& spec, const v1::Result& result) {
  const uint32_t revision = RevisionOf(result);
  // Revision 0 kept no separate series for fallback_random.
  return {revision, spec.tuning(),
          revision > 0 && ConditionOf(result, "fallback_random") == "true"};
}

std::optional<Method> Method::Parse(std::string_view name) {
  const auto parts = SplitName(name);
  return parts ? std::optional(parts->first) : std::nullopt;
}

std::string Method::Name(std::string_view instrument, std::string_view settings) const {
  // Tuning was the default in revision 0.
  if (revision == 0) return absl::StrCat(instrument, tuning ? "" : "_untuned", settings);
  return absl::StrCat(instrument, "_v", revision, tuning ? "_tuned" : "", settings,
                      fallback_random ? kFallbackRandomSuffix : "");
}

std::vector<std::string> Method::Labels() const {
  std::vector<std::string> labels;
  if (revision != kTimingMethod) {
    labels.push_back(revision == 0 ? "tandem 0.4's method" : absl::StrCat("method ", revision));
  }
  if (tuning) labels.emplace_back("tuning: true");
  if (fallback_random) labels.emplace_back("fallback_random");
  return labels;
}

std::string Method::InWords() const {
  const std::vector<std::string> labels = Labels();
  return labels.empty() ? "the current method" : absl::StrJoin(labels, " and ");
}

std::string WithoutMethodParts(std::string_view name) {
  const auto parts = SplitName(name);
  return parts ? absl::StrCat(kTurns, parts->second) : std::string(name);
}

}  // namespace tandem
