#include "worker/turn_taking.h"

#include <algorithm>

#include "absl/random/distributions.h"
#include "absl/status/status_macros.h"
#include "worker/job_error.h"

namespace tandem {

TurnTaking::TurnTaking(const TimingPlan& plan, const StoppingRule& rule, double setup_seconds,
                       absl::BitGenRef random)
    : plan_(plan), rule_(rule), setup_seconds_(setup_seconds), random_(random) {
  pair_.set_baseline_calls_per_sample(plan.calls_per_sample);
  pair_.set_candidate_calls_per_sample(plan.calls_per_sample);
}

absl::StatusOr<v1::PairSamples> TurnTaking::InWholeSamples(TimedSide& baseline,
                                                           TimedSide& candidate) {
  while (!Done(baseline, candidate)) {
    ABSL_RETURN_IF_ERROR(AddWholeRound(baseline, candidate));
  }
  return pair_;
}

absl::StatusOr<v1::PairSamples> TurnTaking::InSlices(TimedSide& baseline, TimedSide& candidate,
                                                     const Slicer& slicer) {
  constexpr int kWholeRounds = 2;
  for (int round = 0; round < kWholeRounds; ++round) {
    ABSL_RETURN_IF_ERROR(AddWholeRound(baseline, candidate));
  }
  do {
    ABSL_RETURN_IF_ERROR(AddSlicedRound(baseline, candidate, slicer));
  } while (!Done(baseline, candidate));
  if (rule_.estimator().pairs() == 0 && !AreAlikeInSpeed(pair_)) {
    pair_.clear_sliced_baseline_seconds();
    pair_.clear_sliced_candidate_seconds();
  }
  return pair_;
}

absl::StatusOr<v1::PairSamples> TurnTaking::Alone(TimedSide& timed, Side side) {
  if (!lead_ins_.empty()) {
    for (const uint32_t lead_in : lead_ins_) ABSL_RETURN_IF_ERROR(AddSample(timed, side, lead_in));
    return pair_;
  }
  // The other side is taken to need as long.
  while (!Done(timed, timed)) {
    pair_.add_candidate_first(side == Side::kCandidate);
    ABSL_RETURN_IF_ERROR(AddSample(timed, side, lead_ins_.emplace_back(DrawLeadIn())));
  }
  return pair_;
}

bool TurnTaking::CandidateGoesFirst() {
  candidate_first_ = rounds_++ % 2 == 0 ? absl::Bernoulli(random_, 0.5) : !candidate_first_;
  return candidate_first_;
}

// Of a random length, so that no pattern in a side's calls stays within the lead-ins.
uint32_t TurnTaking::DrawLeadIn() {
  return absl::Uniform(absl::IntervalClosed, random_, plan_.lead_in, 2 * plan_.lead_in);
}

absl::Status TurnTaking::AddSample(TimedSide& timed, Side side, uint32_t lead_in) {
  ABSL_ASSIGN_OR_RETURN(const double seconds, timed.TakeSample(lead_in, plan_.calls_per_sample));
  (side == Side::kBaseline ? pair_.mutable_baseline_seconds() : pair_.mutable_candidate_seconds())
      ->Add(static_cast<float>(seconds));
  return absl::OkStatus();
}

absl::Status TurnTaking::AddWholeRound(TimedSide& baseline, TimedSide& candidate) {
  const uint32_t lead_in = DrawLeadIn();
  pair_.add_candidate_first(CandidateGoesFirst());
  absl::Status early;
  if (candidate_first_) early = AddSample(candidate, Side::kCandidate, lead_in);
  // If the baseline refuses these inputs too, the candidate is not to blame.
  if (early.ok() || IsRefusal(early)) {
    ABSL_RETURN_IF_ERROR(AddSample(baseline, Side::kBaseline, lead_in));
  }
  return candidate_first_ ? early : AddSample(candidate, Side::kCandidate, lead_in);
}

absl::Status TurnTaking::AddSlicedRound(TimedSide& baseline, TimedSide& candidate,
                                        const Slicer& slicer) {
  const uint32_t lead_in = DrawLeadIn();
  const uint32_t calls = plan_.calls_per_sample;
  ABSL_ASSIGN_OR_RETURN(auto samples,
                        slicer(CandidateGoesFirst(), baseline.NextRequest(lead_in + calls)));
  ABSL_ASSIGN_OR_RETURN(const double first, baseline.Record(std::move(samples[0]), lead_in, calls));
  ABSL_ASSIGN_OR_RETURN(const double second,
                        candidate.Record(std::move(samples[1]), lead_in, calls));
  pair_.add_sliced_baseline_seconds(static_cast<float>(first));
  pair_.add_sliced_candidate_seconds(static_cast<float>(second));
  return absl::OkStatus();
}

bool TurnTaking::Done(const TimedSide& one, const TimedSide& other) const {
  return rule_.PairIsDone(pair_, one.seconds() + other.seconds(), setup_seconds_);
}

}  // namespace tandem
