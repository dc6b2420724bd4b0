// From raw timings to a speedup and its interval, and the rules for when to stop taking them.
// docs/method.md gives the reasoning.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/timing/statistics.h"
#include "tandem/v1/result.pb.h"

namespace tandem {

// As in Timing.method. Raise it with any change that moves the figures of an unchanged program.
inline constexpr uint32_t kTimingMethod = 2;

enum class Side { kBaseline, kCandidate };

inline std::string_view NameOf(Side side) {
  return side == Side::kBaseline ? "baseline" : "candidate";
}

inline bool IsSliced(const v1::PairSamples& pair) {
  return !pair.sliced_baseline_seconds().empty();
}

// Collects the pairs of one job. The speedup is the ratio of the sides' mean times.
class SpeedupEstimator {
 public:
  // `fault_share` is the share of the sides' time that went to page faults.
  void Add(const v1::PairSamples& pair, double fault_share);

  // These need at least two pairs.
  v1::Estimate Estimate() const;
  double RelativeHalfWidth() const;

  // Of one call, over all pairs.
  double MeanSeconds(Side side) const {
    return Mean(side == Side::kBaseline ? baseline_seconds_ : candidate_seconds_);
  }
  // One for each pair.
  std::vector<double> Speedups() const;
  int pairs() const { return static_cast<int>(baseline_seconds_.size()); }
  int rounds() const { return rounds_; }
  bool sliced() const { return sliced_; }

 private:
  double LogHalfWidth() const;

  // For each pair: the mean time of a call, and the variance that its rounds leave in its speedup.
  std::vector<double> baseline_seconds_;
  std::vector<double> candidate_seconds_;
  std::vector<double> variances_;
  std::vector<double> fault_shares_;
  int rounds_ = 0;
  bool sliced_ = false;
};

// Decides how long to time each pair, and how many pairs to time.
class StoppingRule {
 public:
  StoppingRule(double precision, double max_seconds, bool sequential)
      : precision_(precision), max_seconds_(max_seconds), sequential_(sequential) {}

  // `seconds` is this pair's timing so far, and `setup_seconds` what a fresh pair costs.
  bool PairIsDone(const v1::PairSamples& pair, double seconds, double setup_seconds) const;

  // `seconds` count towards the budget.
  void AddPair(const v1::PairSamples& pair, double seconds, double fault_share = 0);

  bool PrecisionReached() const;
  bool JobIsDone() const;

  const SpeedupEstimator& estimator() const { return estimator_; }
  v1::Timing Summary() const;

 private:
  double precision_;
  double max_seconds_;
  bool sequential_;
  SpeedupEstimator estimator_;
  double seconds_ = 0;
};

// The times that the speedup rests on: the sliced ones, if there are any.
std::vector<double> SecondsOf(const v1::PairSamples& pair, Side side);

// From the calls of each of at least two processes.
v1::Latency LatencyOf(std::span<const std::vector<double>> call_seconds);

// After how many calls the time saved exceeds `extra_seconds`. Empty unless it clearly ever does.
std::optional<uint64_t> BreakEvenCalls(double extra_seconds, const v1::Estimate& speedup,
                                       const v1::Latency& baseline);

// Of at least one case. Cases share their processes and so may all err the same way: the interval
// does not narrow with their number.
v1::Estimate GeometricMean(const std::vector<v1::Estimate>& estimates);

// Of two that were measured apart.
v1::Estimate RatioOf(const v1::Estimate& above, const v1::Estimate& below);

}  // namespace tandem
