#include "core/speedup.h"

#include <algorithm>
#include <cmath>

namespace tandem {
namespace {

// Above the 95% that we promise, because stopping as soon as an interval is narrow favours the
// intervals that are narrow by luck. A simulation in the tests checks that this makes up for it.
constexpr double kNominalConfidence = 0.975;

// Fewer pairs than this say too little about how processes differ ...
constexpr int kMinPairs = 5;
// ... so a pair is then assumed to be off by this much, however many rounds it has.
constexpr double kAssumedPairBias = 0.01;
// Sides that do not take turns also differ by whatever the machine did in between.
constexpr double kAssumedSequentialBias = 0.05;

// Slices are for sides whose speeds are within this of each other. What differs between them may
// suffer more or less than the rest from being interrupted, so the interval allows for a share of
// it.
constexpr double kMaxSlicedDifference = 0.1;
constexpr double kSlicedShareInDoubt = 0.05;

constexpr double kSinglePairPrecision = 0.03;
constexpr int kMaxPairs = 200;
constexpr int kMinRounds = 6;
constexpr int kMinRoundsToStopEarly = 12;
constexpr int kMaxRounds = 400;
constexpr double kMinPairSeconds = 0.4;
constexpr double kSampleSeconds = 0.01;

// At each end, as now and then a process is slow for the whole of its life.
int TrimmedPairs(int pairs) { return pairs / 10; }

std::vector<double> Logs(std::vector<double> values) {
  for (double& value : values) value = std::log(value);
  return values;
}

int RoundsOf(const v1::PairSamples& pair) {
  return IsSliced(pair) ? pair.sliced_baseline_seconds_size() : pair.candidate_first_size();
}

Location LogSpeedup(const v1::PairSamples& pair, bool sequential) {
  std::vector<double> baseline = Logs(SecondsOf(pair, Side::kBaseline));
  const std::vector<double> candidate = Logs(SecondsOf(pair, Side::kCandidate));
  if (sequential) {
    const Location above = HodgesLehmann(baseline);
    const Location below = HodgesLehmann(candidate);
    return {above.value - below.value, above.variance + below.variance};
  }
  for (size_t i = 0; i < baseline.size(); ++i) baseline[i] -= candidate[i];
  return HodgesLehmann(baseline);
}

}  // namespace

void SpeedupEstimator::Add(const v1::PairSamples& pair) {
  const Location location = LogSpeedup(pair, sequential_);
  log_speedups_.push_back(location.value);
  variances_.push_back(location.variance);
  rounds_ += RoundsOf(pair);
  sliced_ |= IsSliced(pair);
}

bool SpeedupEstimator::HasEnoughPairs() const { return pairs() >= kMinPairs; }

double SpeedupEstimator::LogHalfWidth() const {
  // Pairs cannot truly agree better than their own rounds allow.
  double least_variance = Mean(variances_);
  int degrees_of_freedom = pairs() - 2 * TrimmedPairs(pairs()) - 1;
  if (!HasEnoughPairs()) {
    least_variance += std::pow(sequential_ ? kAssumedSequentialBias : kAssumedPairBias, 2);
    degrees_of_freedom = std::max(rounds_ - pairs(), 1);
  }
  const Location centre = Centre();
  const double variance = std::max(centre.variance, least_variance / pairs());
  return std::hypot(StudentT(kNominalConfidence, degrees_of_freedom) * std::sqrt(variance),
                    sliced_ ? kSlicedShareInDoubt * centre.value : 0);
}

Location SpeedupEstimator::Centre() const {
  return TrimmedMean(log_speedups_, TrimmedPairs(pairs()));
}

v1::Estimate SpeedupEstimator::Estimate() const {
  const double centre = Centre().value;
  const double half_width = LogHalfWidth();
  v1::Estimate estimate;
  estimate.set_value(std::exp(centre));
  estimate.set_low(std::exp(centre - half_width));
  estimate.set_high(std::exp(centre + half_width));
  return estimate;
}

double SpeedupEstimator::RelativeHalfWidth() const { return std::sinh(LogHalfWidth()); }

StoppingRule::StoppingRule(double precision, double max_seconds, bool sequential)
    : precision_(precision),
      max_seconds_(max_seconds),
      sequential_(sequential),
      single_pair_(!sequential && precision >= kSinglePairPrecision),
      estimator_(sequential) {}

bool StoppingRule::PairIsDone(const v1::PairSamples& pair, double seconds,
                              double setup_seconds) const {
  const int rounds = RoundsOf(pair);
  // An even number, so that each side has gone first equally often.
  if (rounds < kMinRounds || rounds % 2 != 0) return false;
  if (rounds >= kMaxRounds || seconds_ + seconds >= max_seconds_) return true;
  if (single_pair_) {
    SpeedupEstimator with_this_pair = estimator_;
    with_this_pair.Add(pair);
    return rounds >= kMinRoundsToStopEarly && with_this_pair.RelativeHalfWidth() <= precision_;
  }
  // Rounds average out noise and pairs average out bias, so spend about as much on each; but leave
  // room in the budget for enough pairs.
  return seconds >=
         std::min(std::max(setup_seconds, kMinPairSeconds), max_seconds_ / (kMinPairs + 1));
}

void StoppingRule::AddPair(const v1::PairSamples& pair, double seconds) {
  estimator_.Add(pair);
  seconds_ += seconds;
}

bool StoppingRule::PrecisionReached() const {
  return (single_pair_ ? estimator_.pairs() > 0 : estimator_.HasEnoughPairs()) &&
         estimator_.RelativeHalfWidth() <= precision_;
}

bool StoppingRule::JobIsDone() const {
  return seconds_ >= max_seconds_ || estimator_.pairs() >= kMaxPairs || PrecisionReached();
}

v1::Timing StoppingRule::Summary() const {
  v1::Timing timing;
  timing.set_pairs(estimator_.pairs());
  timing.set_rounds(estimator_.rounds());
  timing.set_seconds(seconds_);
  timing.set_precision_reached(PrecisionReached());
  timing.set_sequential(sequential_);
  timing.set_sliced(estimator_.sliced());
  return timing;
}

bool IsSteady(std::span<const double> seconds) {
  constexpr size_t kRecent = 2;
  constexpr double kStillFalling = 0.98;
  if (seconds.size() <= kRecent) return false;
  return std::ranges::min(seconds.last(kRecent)) >=
         kStillFalling * std::ranges::min(seconds.first(seconds.size() - kRecent));
}

uint32_t CallsPerSample(double seconds_per_call) {
  constexpr double kMaxCalls = 100'000;
  return static_cast<uint32_t>(
      std::clamp(std::round(kSampleSeconds / seconds_per_call), 1.0, kMaxCalls));
}

bool AreAlikeInSpeed(const v1::PairSamples& pair) {
  return std::abs(LogSpeedup(pair, /*sequential=*/false).value) < kMaxSlicedDifference;
}

std::vector<double> SecondsOf(const v1::PairSamples& pair, Side side) {
  const auto& sliced =
      side == Side::kBaseline ? pair.sliced_baseline_seconds() : pair.sliced_candidate_seconds();
  const auto& whole = side == Side::kBaseline ? pair.baseline_seconds() : pair.candidate_seconds();
  const auto& seconds = IsSliced(pair) ? sliced : whole;
  return {seconds.begin(), seconds.end()};
}

v1::Latency LatencyOf(const std::vector<double>& call_seconds) {
  v1::Latency latency;
  latency.set_median(1000 * Median(call_seconds));
  latency.set_p90(1000 * Quantile(call_seconds, 0.9));
  latency.set_p99(1000 * Quantile(call_seconds, 0.99));
  return latency;
}

v1::Estimate GeometricMean(const std::vector<v1::Estimate>& estimates) {
  const auto mean_of = [&](double (v1::Estimate::*part)() const) {
    double sum = 0;
    for (const v1::Estimate& estimate : estimates) sum += std::log((estimate.*part)());
    return std::exp(sum / static_cast<double>(estimates.size()));
  };
  v1::Estimate mean;
  mean.set_value(mean_of(&v1::Estimate::value));
  mean.set_low(mean_of(&v1::Estimate::low));
  mean.set_high(mean_of(&v1::Estimate::high));
  return mean;
}

v1::Estimate RatioOf(const v1::Estimate& above, const v1::Estimate& below) {
  const double half_width =
      std::hypot(std::log(above.high() / above.low()), std::log(below.high() / below.low())) / 2;
  v1::Estimate ratio;
  ratio.set_value(above.value() / below.value());
  ratio.set_low(ratio.value() * std::exp(-half_width));
  ratio.set_high(ratio.value() * std::exp(half_width));
  return ratio;
}

}  // namespace tandem
