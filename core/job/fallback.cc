#include "core/job/fallback.h"

#include <string>

#include "absl/strings/strip.h"

namespace tandem {
namespace {

// Returns why a result of tandem 0.4 fell back, or "". The migration that adds results.ran_eager
// uses the same rule.
std::string_view OldFallbackOf(const v1::Result& result) {
  if (result.timing().method() != 0 || !result.has_graphs() || result.graphs() > 0) return "";
  for (const v1::Warning& warning : result.warnings()) {
    std::string_view reason = warning.message();
    if (absl::ConsumePrefix(&reason, "the candidate ran as eager, wholly or in part: ")) {
      return reason;
    }
  }
  return "";
}

}  // namespace

bool FellBack(const v1::Result& result) {
  return !result.fallback().empty() || !OldFallbackOf(result).empty();
}

void MarkOldFallback(v1::Result& result) {
  std::string reason(OldFallbackOf(result));
  for (v1::Result& one : *result.mutable_cases()) {
    MarkOldFallback(one);
    if (reason.empty()) reason = one.fallback();
  }
  if (reason.empty() || !result.fallback().empty()) return;
  result.set_fallback(reason);
  result.clear_speedup();
}

}  // namespace tandem
