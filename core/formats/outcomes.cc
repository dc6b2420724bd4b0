#include "core/formats/outcomes.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace tandem {
namespace {

struct Outcome {
  std::string_view word;
  v1::Verdict verdict = v1::VERDICT_SKIPPED;
  // UNSPECIFIED means that the run succeeded.
  v1::ErrorKind error = v1::ERROR_KIND_UNSPECIFIED;
};

// OutcomeOf uses the first word that has the record's kind of error.
constexpr auto kOutcomes = std::to_array<Outcome>({
    {"pass", v1::VERDICT_PASS},
    {"pass_due_to_skip"},
    {"eager_variation", v1::VERDICT_UNVERIFIABLE},
    {"fail_accuracy", v1::VERDICT_FAIL, v1::ERROR_KIND_ACCURACY},
    {"not_bitwise_equivalent", v1::VERDICT_FAIL, v1::ERROR_KIND_ACCURACY},
    {"fail_to_run", v1::VERDICT_SKIPPED, v1::ERROR_KIND_EXCEPTION},
    {"eager_two_runs_differ", v1::VERDICT_SKIPPED, v1::ERROR_KIND_EXCEPTION},
    {"OOM", v1::VERDICT_SKIPPED, v1::ERROR_KIND_OUT_OF_MEMORY},
    {"eager_1st_run_OOM", v1::VERDICT_SKIPPED, v1::ERROR_KIND_OUT_OF_MEMORY},
    {"eager_2nd_run_OOM", v1::VERDICT_SKIPPED, v1::ERROR_KIND_OUT_OF_MEMORY},
    {"model_fail_to_load", v1::VERDICT_SKIPPED, v1::ERROR_KIND_NOT_FOUND},
    {"timeout", v1::VERDICT_SKIPPED, v1::ERROR_KIND_TIMEOUT},
    {"infra_error", v1::VERDICT_SKIPPED, v1::ERROR_KIND_INFRA},
});

void Set(const Outcome& outcome, v1::Record& record) {
  const bool succeeded = outcome.error == v1::ERROR_KIND_UNSPECIFIED;
  record.set_outcome(outcome.word);
  record.set_status(succeeded ? v1::JOB_STATUS_OK : v1::JOB_STATUS_FAILED);
  record.set_verdict(outcome.verdict);
  record.set_error_kind(outcome.error);
  if (!succeeded) record.set_error_message(outcome.word);
}

}  // namespace

bool SetOutcome(std::string_view word, v1::Record& record) {
  for (const Outcome& outcome : kOutcomes) {
    if (!absl::EqualsIgnoreCase(word, outcome.word)) continue;
    Set(outcome, record);
    return true;
  }
  // The harness has many more, such as eager_1st_run_fail, warmup_failed, fail_to_run_at_batch_4.
  const std::string lower = absl::AsciiStrToLower(word);
  // Reject text such as "**fail_accuracy**", which would be misread as a failure to run.
  if (lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    return false;
  }
  if (lower.starts_with("fail_batch_invariance")) {
    Set({lower, v1::VERDICT_FAIL, v1::ERROR_KIND_ACCURACY}, record);
  } else if (absl::StrContains(lower, "fail")) {
    Set({lower, v1::VERDICT_SKIPPED, v1::ERROR_KIND_EXCEPTION}, record);
  } else {
    return false;
  }
  return true;
}

std::string OutcomeOf(const v1::Record& record) {
  if (!record.outcome().empty()) return record.outcome();
  if (record.status() == v1::JOB_STATUS_OK) {
    return record.verdict() == v1::VERDICT_PASS ? "pass" : "pass_due_to_skip";
  }
  const auto* const outcome = std::ranges::find(kOutcomes, record.error_kind(), &Outcome::error);
  const bool known = outcome != kOutcomes.end() && outcome->error != v1::ERROR_KIND_UNSPECIFIED;
  return known ? std::string(outcome->word) : "fail_to_run";
}

}  // namespace tandem
