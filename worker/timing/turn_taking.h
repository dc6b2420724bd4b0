// The loops that take timings. core/timing/speedup.h has the rules that they follow.

#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/random/bit_gen_ref.h"
#include "absl/status/statusor.h"
#include "core/timing/speedup.h"
#include "worker/timing/timed_side.h"
#include "worker/timing/warm_up.h"

namespace tandem {

// Times both sides of a pair in rounds, until the rule ends the pair. The order is random, but
// balanced over each two rounds, so that neither side gains from going first.
class TurnTaking {
 public:
  // Has both subjects answer a request in alternating slices; the baseline's sample comes first.
  using Slicer = std::function<absl::StatusOr<std::array<Sample, 2>>(
      bool candidate_first, const v1::TimeRequest& request)>;

  TurnTaking(const TimingPlan& plan, const StoppingRule& rule, double setup_seconds,
             absl::BitGenRef random);

  absl::StatusOr<v1::PairSamples> InWholeSamples(TimedSide& baseline, TimedSide& candidate);

  // A few whole samples, for the latency, and then slices. If a job's first pair proves unlike in
  // speed, it goes on in whole samples and has no sliced ones.
  absl::StatusOr<v1::PairSamples> InSlices(TimedSide& baseline, TimedSide& candidate,
                                           const Slicer& slicer);

  // For sides that cannot share the device, call this for each. The first sets the number of
  // rounds. Returns the samples so far.
  absl::StatusOr<v1::PairSamples> Alone(TimedSide& timed, Side side);

  // After the other rounds. Each side needs the same number of these. Returns the samples so far.
  absl::StatusOr<v1::PairSamples> AddPipelinedSample(TimedSide& timed, Side side);

 private:
  // The baseline's, and then the candidate's.
  using Round = std::array<SampleTimes, 2>;

  uint32_t DrawLeadIn();
  // Takes a round again if a neighbour has slowed one of its sides more than the other.
  absl::StatusOr<Round> TakeRound(absl::FunctionRef<absl::StatusOr<Round>(uint32_t lead_in)> take);
  void AddWholeSample(TimedSide& timed, Side side, const SampleTimes& times);
  absl::Status AddWholeRound(TimedSide& baseline, TimedSide& candidate);
  absl::Status AddSlicedRound(TimedSide& baseline, TimedSide& candidate, const Slicer& slicer);
  bool Done(const TimedSide& one, const TimedSide& other) const;

  TimingPlan plan_;
  const StoppingRule& rule_;
  double setup_seconds_;
  absl::BitGenRef random_;
  v1::PairSamples pair_;
  // The time of each sliced call, indexed by Side.
  std::array<std::vector<double>, 2> sliced_calls_;
  // Of the side that ran alone first.
  std::vector<uint32_t> lead_ins_;
  int rounds_ = 0;
  int disturbed_rounds_ = 0;
  bool candidate_first_ = false;
};

}  // namespace tandem
