#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/accuracy/timed_outputs.h"
#include "core/timing/speedup.h"
#include "worker/accuracy/checker.h"

namespace tandem {

// Compares the sampled outputs of each of the candidate's timed calls with the baseline's. A call
// that differs is made again, and then its whole outputs decide.
class TimedCallChecker {
 public:
  using Summaries = std::span<const v1::CallSummary>;
  using Repeat = absl::FunctionRef<absl::StatusOr<CallOutputs>(Side, const v1::CheckRequest&)>;

  explicit TimedCallChecker(AccuracyChecker& checker)
      : checker_(checker), limits_(checker.rule().tolerance, checker.rule().low_precision) {}

  // Sets the limits from the candidate's first call, which has passed.
  absl::Status LearnFrom(const Outputs& first_call);

  // Judges one pair's timed calls, and returns any failure. `draw` is the first call's draw.
  absl::StatusOr<std::optional<v1::Accuracy>> Judge(const v1::Draw& draw, Summaries baseline,
                                                    Summaries candidate, Repeat repeat);

  uint64_t checked_calls() const { return checked_calls_; }
  // Returns whether a candidate that returned an earlier call's outputs would have been caught.
  bool WouldNoticeCaching() const;

 private:
  AccuracyChecker& checker_;
  SampleLimits limits_;
  uint64_t checked_calls_ = 0;
  // The number of differing calls whose whole outputs failed too.
  int failed_calls_ = 0;
  v1::Accuracy last_failure_;
  // How many pairs of consecutive baseline calls were compared, and how many of them differed.
  uint64_t consecutive_pairs_ = 0;
  uint64_t differing_pairs_ = 0;
};

}  // namespace tandem
