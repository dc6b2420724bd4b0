// From raw timings to a speedup and its interval, and the rules for when to stop taking them.
// docs/method.md gives the reasoning.

#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "core/statistics.h"
#include "tandem/v1/result.pb.h"

namespace tandem {

enum class Side { kBaseline, kCandidate };

inline std::string_view NameOf(Side side) {
  return side == Side::kBaseline ? "baseline" : "candidate";
}

inline bool IsSliced(const v1::PairSamples& pair) {
  return !pair.sliced_baseline_seconds().empty();
}

// Collects the pairs of one job.
class SpeedupEstimator {
 public:
  // `sequential`: the sides ran one after the other, so their rounds are not paired.
  explicit SpeedupEstimator(bool sequential) : sequential_(sequential) {}

  void Add(const v1::PairSamples& pair);

  // Needs at least one pair.
  v1::Estimate Estimate() const;
  double RelativeHalfWidth() const;

  int pairs() const { return static_cast<int>(log_speedups_.size()); }
  int rounds() const { return rounds_; }
  bool sliced() const { return sliced_; }

  // Whether the differences between processes were measured, rather than assumed.
  bool HasEnoughPairs() const;

 private:
  Location Centre() const;
  double LogHalfWidth() const;

  bool sequential_;
  std::vector<double> log_speedups_;
  std::vector<double> variances_;
  int rounds_ = 0;
  bool sliced_ = false;
};

// Decides how long to time each pair, and how many pairs to time.
class StoppingRule {
 public:
  StoppingRule(double precision, double max_seconds, bool sequential);

  // `seconds` is this pair's timing so far, and `setup_seconds` what a fresh pair costs.
  bool PairIsDone(const v1::PairSamples& pair, double seconds, double setup_seconds) const;

  void AddPair(const v1::PairSamples& pair, double seconds);

  bool PrecisionReached() const;
  bool JobIsDone() const;

  const SpeedupEstimator& estimator() const { return estimator_; }
  v1::Timing Summary() const;

 private:
  double precision_;
  double max_seconds_;
  bool sequential_;
  bool single_pair_;
  SpeedupEstimator estimator_;
  double seconds_ = 0;
};

// Whether these times for one call, oldest first, have stopped falling.
bool IsSteady(std::span<const double> seconds);

// Enough calls that the costs of a sample (timer, synchronisation, cold caches) vanish.
uint32_t CallsPerSample(double seconds_per_call);

// Whether a pair's first sliced rounds show sides so alike that slices will cost each the same.
bool AreAlikeInSpeed(const v1::PairSamples& pair);

// The times that the speedup rests on: the sliced ones, if there are any.
std::vector<double> SecondsOf(const v1::PairSamples& pair, Side side);

v1::Latency LatencyOf(const std::vector<double>& call_seconds);

// Of at least one case. Cases share their processes and so may all err the same way: the interval
// does not narrow with their number.
v1::Estimate GeometricMean(const std::vector<v1::Estimate>& estimates);

// Of two that were measured apart.
v1::Estimate RatioOf(const v1::Estimate& above, const v1::Estimate& below);

}  // namespace tandem
