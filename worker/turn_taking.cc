#include "worker/turn_taking.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/random/distributions.h"
#include "absl/status/status_macros.h"

namespace tandem {
namespace {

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

absl::Status TimedSide::WarmUp(double max_seconds) {
  std::vector<double> per_call;
  for (double spent = 0; !IsSteady(per_call);) {
    if (spent >= max_seconds) {
      // A model too slow for three calls in this time has little left to warm.
      unsteady_ = per_call.size() >= 3;
      break;
    }
    ABSL_ASSIGN_OR_RETURN(const v1::TimeReply reply, Time("warmup"));
    if (reply.compiled()) {
      // The attempt's timeout is what ends a compiler that never settles.
      per_call.clear();
      continue;
    }
    spent += reply.seconds();
    per_call.push_back(reply.seconds() / calls_);
    calls_ = CallsPerSample(std::ranges::min(per_call));
  }
  return absl::OkStatus();
}

absl::StatusOr<double> TimedSide::Sample() {
  ABSL_ASSIGN_OR_RETURN(const v1::TimeReply reply, Time("timing"));
  compiled_while_timed_ |= reply.compiled();
  seconds_ += reply.seconds();
  return reply.seconds() / calls_;
}

absl::StatusOr<v1::TimeReply> TimedSide::Time(std::string_view phase) {
  ABSL_ASSIGN_OR_RETURN(v1::TimeReply reply, timer_(phase, calls_));
  if (!std::isfinite(reply.seconds()) || reply.seconds() <= 0) {
    return absl::InternalError("a subject reported an impossible time");
  }
  return reply;
}

absl::StatusOr<v1::PairSamples> TakeTurns(TimedSide& baseline, TimedSide& candidate,
                                          const StoppingRule& rule, double setup_seconds,
                                          absl::BitGenRef random) {
  v1::PairSamples pair;
  bool candidate_first = false;
  while (!rule.PairIsDone(pair, baseline.seconds() + candidate.seconds(), setup_seconds)) {
    const bool starts_two = pair.candidate_first_size() % 2 == 0;
    candidate_first = starts_two ? absl::Bernoulli(random, 0.5) : !candidate_first;
    pair.add_candidate_first(candidate_first);
    if (candidate_first) {
      ABSL_RETURN_IF_ERROR(AddSample(candidate, Side::kCandidate, pair));
    }
    ABSL_RETURN_IF_ERROR(AddSample(baseline, Side::kBaseline, pair));
    if (!candidate_first) {
      ABSL_RETURN_IF_ERROR(AddSample(candidate, Side::kCandidate, pair));
    }
  }
  return pair;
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
