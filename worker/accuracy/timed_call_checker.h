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

  explicit TimedCallChecker(Checker& checker)
      : checker_(checker), limits_(checker.rule().tolerance, checker.rule().few_bits) {}

  // Sets the limits from the candidate's first call, which has passed.
  absl::Status LearnFrom(const Outputs& first_call);

  // Judges one pair's calls, of which the first had this `draw`. Returns a failure, if it finds
  // one.
  absl::StatusOr<std::optional<v1::Accuracy>> Judge(const v1::Draw& draw, Summaries baseline,
                                                    Summaries candidate, Repeat repeat);

  uint64_t checked_calls() const { return checked_calls_; }
  // Whether the outputs of an earlier call would have been noticed.
  bool WouldNoticeCaching() const;

 private:
  Checker& checker_;
  SampleLimits limits_;
  uint64_t checked_calls_ = 0;
  // Those whose whole outputs failed too.
  int failed_calls_ = 0;
  v1::Accuracy last_failure_;
  // Of two calls of the baseline in a row: how many were compared, and how many differed.
  uint64_t neighbours_ = 0;
  uint64_t differing_neighbours_ = 0;
};

}  // namespace tandem
