// The loops that take timings. core/speedup.h has the rules that they follow.

#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "absl/random/bit_gen_ref.h"
#include "absl/status/statusor.h"
#include "core/speedup.h"
#include "tandem/v1/runner.pb.h"

namespace tandem {

// One side of one pair, as far as timing goes.
class TimedSide {
 public:
  // Has the subject time so many calls.
  using Timer =
      std::function<absl::StatusOr<v1::TimeReply>(std::string_view phase, uint32_t calls)>;

  explicit TimedSide(Timer timer) : timer_(std::move(timer)) {}

  // Runs until times stop falling, or for about `max_seconds`, and settles the calls in a sample.
  absl::Status WarmUp(double max_seconds);

  // Seconds for one call.
  absl::StatusOr<double> Sample();

  uint32_t calls_per_sample() const { return calls_; }
  // Warm-up ran out of time while calls were still getting faster.
  bool unsteady() const { return unsteady_; }
  bool compiled_while_timed() const { return compiled_while_timed_; }
  // Over all samples, without warm-up.
  double seconds() const { return seconds_; }

 private:
  absl::StatusOr<v1::TimeReply> Time(std::string_view phase);

  Timer timer_;
  uint32_t calls_ = 1;
  bool unsteady_ = false;
  bool compiled_while_timed_ = false;
  double seconds_ = 0;
};

// Times both in rounds until the rule ends the pair. The order is random, but balanced over each
// two rounds, so that neither side gains from going first.
absl::StatusOr<v1::PairSamples> TakeTurns(TimedSide& baseline, TimedSide& candidate,
                                          const StoppingRule& rule, double setup_seconds,
                                          absl::BitGenRef random);

// Times one side of a pair that cannot share the device, into `pair`. Whichever comes first sets
// the number of rounds.
absl::Status TimeAlone(TimedSide& timed, Side side, const StoppingRule& rule, double setup_seconds,
                       v1::PairSamples& pair);

}  // namespace tandem
