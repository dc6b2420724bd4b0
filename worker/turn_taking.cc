#include "worker/turn_taking.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/random/distributions.h"
#include "absl/status/status_macros.h"

namespace tandem {
namespace {

absl::Status CheckPossible(const v1::TimeReply& reply) {
  if (std::isfinite(reply.seconds()) && reply.seconds() > 0) return absl::OkStatus();
  return absl::InternalError("a subject reported an impossible time");
}

absl::Status AddSample(TimedSide& timed, Side side, v1::PairSamples& pair) {
  ABSL_ASSIGN_OR_RETURN(const double seconds, timed.Sample());
  if (side == Side::kBaseline) {
    pair.add_baseline_seconds(static_cast<float>(seconds));
    pair.set_baseline_calls_per_sample(timed.calls_per_sample());
  } else {
    pair.add_candidate_seconds(static_cast<float>(seconds));
    pair.set_candidate_calls_per_sample(timed.calls_per_sample());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status TimedSide::WarmUp(double max_seconds, double steady_seconds) {
  // A compiler that goes on beyond this will be caught at it during timing.
  constexpr int kMaxCompilations = 16;
  std::vector<double> per_call;
  int compilations = 0;
  for (double spent = 0; !IsSteady(per_call);) {
    if (spent >= max_seconds) {
      // A model too slow for three calls in this time has little left to warm.
      unsteady_ = per_call.size() >= 3;
      break;
    }
    ABSL_ASSIGN_OR_RETURN(const v1::TimeReply reply, timer_("warmup", calls_));
    ABSL_RETURN_IF_ERROR(CheckPossible(reply));
    if (reply.compiled() && ++compilations <= kMaxCompilations) {
      per_call.clear();
      continue;
    }
    spent += reply.seconds();
    per_call.push_back(reply.seconds() / calls_);
    calls_ = CallsPerSample(std::ranges::min(per_call));
    if (per_call.back() <= steady_seconds) break;
  }
  return absl::OkStatus();
}

absl::StatusOr<double> TimedSide::Sample() {
  ABSL_ASSIGN_OR_RETURN(const v1::TimeReply reply, timer_("timing", calls_));
  call_seconds_.insert(call_seconds_.end(), reply.call_seconds().begin(),
                       reply.call_seconds().end());
  if (reply.call_seconds().empty()) call_seconds_.push_back(reply.seconds() / calls_);
  std::ranges::copy(reply.first_token_seconds(), std::back_inserter(first_token_seconds_));
  return Record(reply, calls_);
}

absl::StatusOr<double> TimedSide::Record(const v1::TimeReply& reply, uint32_t calls) {
  ABSL_RETURN_IF_ERROR(CheckPossible(reply));
  compiled_while_timed_ |= reply.compiled();
  seconds_ += reply.seconds();
  return reply.seconds() / calls;
}

absl::StatusOr<v1::PairSamples> TurnTaking::InWholeSamples() {
  while (!Done()) {
    ABSL_RETURN_IF_ERROR(AddWholeRound());
  }
  return pair_;
}

absl::StatusOr<v1::PairSamples> TurnTaking::InSlices(const Slicer& slicer) {
  constexpr int kTrialRounds = 4;
  const bool first_pair = rule_.estimator().pairs() == 0;
  const int whole_rounds = first_pair ? 8 : 2;
  for (int round = 0; round < whole_rounds; ++round) {
    ABSL_RETURN_IF_ERROR(AddWholeRound());
  }
  do {
    ABSL_RETURN_IF_ERROR(AddSlicedRound(slicer));
    if (first_pair && pair_.sliced_baseline_seconds_size() == kTrialRounds &&
        !AreAlikeInSpeed(pair_)) {
      pair_.clear_sliced_baseline_seconds();
      pair_.clear_sliced_candidate_seconds();
      return InWholeSamples();
    }
  } while (!Done());
  return pair_;
}

bool TurnTaking::CandidateGoesFirst() {
  candidate_first_ = rounds_++ % 2 == 0 ? absl::Bernoulli(random_, 0.5) : !candidate_first_;
  return candidate_first_;
}

absl::Status TurnTaking::AddWholeRound() {
  pair_.add_candidate_first(CandidateGoesFirst());
  for (const bool candidate : {candidate_first_, !candidate_first_}) {
    ABSL_RETURN_IF_ERROR(candidate ? AddSample(candidate_, Side::kCandidate, pair_)
                                   : AddSample(baseline_, Side::kBaseline, pair_));
  }
  return absl::OkStatus();
}

absl::Status TurnTaking::AddSlicedRound(const Slicer& slicer) {
  const uint32_t calls = std::min(baseline_.calls_per_sample(), candidate_.calls_per_sample());
  ABSL_ASSIGN_OR_RETURN(const auto replies, slicer(CandidateGoesFirst(), calls));
  ABSL_ASSIGN_OR_RETURN(const double baseline, baseline_.Record(replies[0], calls));
  ABSL_ASSIGN_OR_RETURN(const double candidate, candidate_.Record(replies[1], calls));
  pair_.add_sliced_baseline_seconds(static_cast<float>(baseline));
  pair_.add_sliced_candidate_seconds(static_cast<float>(candidate));
  return absl::OkStatus();
}

bool TurnTaking::Done() const {
  return rule_.PairIsDone(pair_, baseline_.seconds() + candidate_.seconds(), setup_seconds_);
}

absl::Status TimeAlone(TimedSide& timed, Side side, const StoppingRule& rule, double setup_seconds,
                       v1::PairSamples& pair) {
  if (const int rounds = pair.candidate_first_size(); rounds > 0) {
    for (int i = 0; i < rounds; ++i) ABSL_RETURN_IF_ERROR(AddSample(timed, side, pair));
    return absl::OkStatus();
  }
  // The other side is taken to need as long.
  while (!rule.PairIsDone(pair, 2 * timed.seconds(), setup_seconds)) {
    pair.add_candidate_first(side == Side::kCandidate);
    ABSL_RETURN_IF_ERROR(AddSample(timed, side, pair));
  }
  return absl::OkStatus();
}

}  // namespace tandem
