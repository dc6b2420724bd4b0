// The loops that take timings. core/speedup.h has the rules that they follow.

#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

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
  // It also ends on reaching `steady_seconds` for a call, which earlier pairs may have shown.
  absl::Status WarmUp(double max_seconds, double steady_seconds = 0);

  // Seconds for one call.
  absl::StatusOr<double> Sample();

  // The same, of a sample that was taken elsewhere.
  absl::StatusOr<double> Record(const v1::TimeReply& reply, uint32_t calls);

  uint32_t calls_per_sample() const { return calls_; }
  // Warm-up ran out of time while calls were still getting faster.
  bool unsteady() const { return unsteady_; }
  bool compiled_while_timed() const { return compiled_while_timed_; }
  // Over all samples, without warm-up.
  double seconds() const { return seconds_; }
  // The calls of the whole samples; a sample's mean stands in where they were not timed singly.
  const std::vector<double>& call_seconds() const { return call_seconds_; }
  // For generation: the part of each call up to its first token.
  const std::vector<double>& first_token_seconds() const { return first_token_seconds_; }

 private:
  Timer timer_;
  uint32_t calls_ = 1;
  bool unsteady_ = false;
  bool compiled_while_timed_ = false;
  double seconds_ = 0;
  std::vector<double> call_seconds_;
  std::vector<double> first_token_seconds_;
};

// Times both sides of a pair in rounds, until the rule ends the pair. The order is random, but
// balanced over each two rounds, so that neither side gains from going first.
class TurnTaking {
 public:
  // Has both subjects time so many calls in alternating slices; the baseline's reply comes first.
  using Slicer = std::function<absl::StatusOr<std::array<v1::TimeReply, 2>>(bool candidate_first,
                                                                            uint32_t calls)>;

  TurnTaking(TimedSide& baseline, TimedSide& candidate, const StoppingRule& rule,
             double setup_seconds, absl::BitGenRef random)
      : baseline_(baseline),
        candidate_(candidate),
        rule_(rule),
        setup_seconds_(setup_seconds),
        random_(random) {}

  absl::StatusOr<v1::PairSamples> InWholeSamples();

  // A few whole samples, for the latency, and then slices. If a job's first pair proves unlike in
  // speed, it goes on in whole samples and has no sliced ones.
  absl::StatusOr<v1::PairSamples> InSlices(const Slicer& slicer);

 private:
  bool CandidateGoesFirst();
  absl::Status AddWholeRound();
  absl::Status AddSlicedRound(const Slicer& slicer);
  bool Done() const;

  TimedSide& baseline_;
  TimedSide& candidate_;
  const StoppingRule& rule_;
  double setup_seconds_;
  absl::BitGenRef random_;
  v1::PairSamples pair_;
  int rounds_ = 0;
  bool candidate_first_ = false;
};

// Times one side of a pair that cannot share the device, into `pair`. Whichever comes first sets
// the number of rounds.
absl::Status TimeAlone(TimedSide& timed, Side side, const StoppingRule& rule, double setup_seconds,
                       v1::PairSamples& pair);

}  // namespace tandem
