#include "worker/accuracy/timed_call_checker.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"

namespace tandem {
namespace {

// Among thousands of inputs, rounding flips an argmax's or a router's choice in a few. So a wrong
// answer that the candidate repeats fails the job only if such answers are not rare.
constexpr int kMinFailedCalls = 3;
constexpr double kRareShare = 0.02;

v1::Accuracy FailureOfTimedCall(const std::string& mismatch) {
  v1::Accuracy accuracy;
  accuracy.set_verdict(v1::VERDICT_FAIL);
  accuracy.set_rule("timed_call");
  accuracy.set_explanation(absl::StrCat("the first call was right, but in a timed call ", mismatch,
                                        ", and the same call gave another answer when repeated"));
  return accuracy;
}

}  // namespace

absl::Status TimedCallChecker::LearnFrom(const Outputs& first_call) {
  return limits_.Learn(checker_.first_baseline_outputs(), first_call);
}

absl::StatusOr<std::optional<v1::Accuracy>> TimedCallChecker::Judge(const v1::Draw& draw,
                                                                    Summaries baseline,
                                                                    Summaries candidate,
                                                                    Repeat repeat) {
  // In a pipelined sample, only the last call's outputs are sampled.
  const auto is_sampled = [](const v1::CallSummary& call) { return !call.outputs().empty(); };
  checked_calls_ += std::ranges::count_if(baseline, is_sampled);
  for (size_t call = 0; call < std::min(baseline.size(), candidate.size()); ++call) {
    if (limits_.Mismatch(baseline[call], candidate[call]).empty()) continue;
    // Repeating a call may need a reference, so after a few failures any differing call fails.
    if (failed_calls_ < kMinFailedCalls) {
      v1::CheckRequest request;
      *request.mutable_draw() = draw;
      request.mutable_draw()->set_index(draw.index() + call);
      ABSL_ASSIGN_OR_RETURN(const CallOutputs expected, repeat(Side::kBaseline, request));
      ABSL_ASSIGN_OR_RETURN(const CallOutputs found, repeat(Side::kCandidate, request));
      SampleLimits widened = limits_;
      ABSL_RETURN_IF_ERROR(widened.Learn(expected.outputs, found.outputs));
      ABSL_ASSIGN_OR_RETURN(v1::Accuracy accuracy,
                            checker_.JudgeExtraCall(request, expected, found));
      if (accuracy.verdict() != v1::VERDICT_FAIL) {
        const std::string mismatch = widened.Mismatch(baseline[call], candidate[call]);
        if (!mismatch.empty()) return FailureOfTimedCall(mismatch);
        limits_ = std::move(widened);
        continue;
      }
      accuracy.set_explanation(
          absl::StrCat("the first call was right, but with other inputs in timed calls, ",
                       accuracy.explanation()));
      last_failure_ = std::move(accuracy);
    }
    ++failed_calls_;
    if (failed_calls_ >= kMinFailedCalls &&
        static_cast<double>(failed_calls_) > kRareShare * static_cast<double>(checked_calls_)) {
      return last_failure_;
    }
  }
  for (size_t call = 1; call < baseline.size(); call += 2) {
    if (!is_sampled(baseline[call]) || !is_sampled(baseline[call - 1])) continue;
    ++consecutive_pairs_;
    differing_pairs_ += limits_.Mismatch(baseline[call], baseline[call - 1]).empty() ? 0 : 1;
  }
  return std::nullopt;
}

bool TimedCallChecker::WouldNoticeCaching() const {
  constexpr double kEnough = 0.25;
  return static_cast<double>(differing_pairs_) >= kEnough * static_cast<double>(consecutive_pairs_);
}

}  // namespace tandem
