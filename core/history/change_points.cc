#include "core/history/change_points.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "core/history/series_fit.h"
#include "core/history/series_noise.h"

namespace tandem {
namespace {

constexpr size_t kMinPoints = 4;
// This penalty is low, so that every real step is among the proposals.
constexpr double kProposalPenalty = 8;
constexpr double kPlainStepPenalty = 45;
// A step is judged by at most this many points on each side.
constexpr size_t kWindow = 60;
// A smaller change is not worth an alert, however certain it is. The first two limits are in
// standard deviations, and the third is a fraction of the level.
constexpr double kMinStep = 1.25;
constexpr double kMinDrift = 2;
constexpr double kMinShare = 0.001;
// A short level counts only if spikes would line up like that with less than this probability.
constexpr double kRunChance = 0.001;
constexpr size_t kMinDriftPoints = 8;

double Count(size_t count) { return static_cast<double>(count); }

// Proposes levels, prunes those that noise explains, and joins stairs into lines.
class Detector {
 public:
  Detector(std::span<const double> values, Jumps jumps, double min_noise = kNoNoise)
      : series_{{values.begin(), values.end()}, LocalNoise(values, jumps)} {
    for (double& noise : series_.noise) noise = std::max(noise, min_noise);
    // Steps look like correlation, so the obvious steps are removed first.
    std::vector<double> residuals = series_.values;
    for (const Segment& segment : Partition(series_, kPlainStepPenalty)) {
      for (size_t i = segment.begin; i < segment.end; ++i) residuals[i] -= segment.level;
    }
    correlation_factor_ = CorrelationFactor(residuals, jumps);
    // Take the normal quantile for the best of `count` positions, and widen it as Student's t is.
    const double count = Count(values.size());
    const double z = std::sqrt(2 * std::log(count) + 13);
    threshold_ = z * (1 + (z * z + 1) / (3 * std::min(count, 100.0)));
  }

  std::vector<ChangePoint> Find() {
    segments_ = Partition(series_, kProposalPenalty);
    for (int round = 0; round < 3; ++round) {
      Refit();
      JoinStairs();
      Refit();
      Prune();
      Relocate();
    }
    Refit();
    return Changes();
  }

 private:
  double NoiseAt(size_t boundary) const {
    return std::max(series_.noise[boundary - 1], series_.noise[boundary]);
  }

  Segment EndOf(const Segment& segment) const {
    if (segment.slope != 0) return segment;
    return FitLevel(series_, segment.end - std::min(segment.size(), kWindow), segment.end);
  }

  Segment StartOf(const Segment& segment) const {
    if (segment.slope != 0) return segment;
    return FitLevel(series_, segment.begin, segment.begin + std::min(segment.size(), kWindow));
  }

  // Overestimates the share of points within `reach` of a segment that jump away and straight back.
  double SpikeRate(const Segment& segment, double jump, size_t reach, double unseen) const {
    const std::vector<double>& values = series_.values;
    const size_t first = segment.begin - std::min(segment.begin, reach);
    const size_t last = std::min(segment.end + reach, values.size());
    double spikes = 0;
    for (size_t i = first + 1; i + 1 < last; ++i) {
      const double out = values[i] - values[i - 1];
      const double back = values[i] - values[i + 1];
      if (out * back > 0 && std::min(std::abs(out), std::abs(back)) > jump) ++spikes;
    }
    return std::min(0.6, (1.5 * spikes + unseen) / Count(last - first));
  }

  // Returns whether more points stay at a short segment's level than nearby spikes would explain.
  bool IsLasting(const Segment& segment, double step) const {
    if (segment.size() >= kWindow) return true;
    const std::vector<double>& values = series_.values;
    const double noise = series_.noise[segment.begin];
    const double jump = 0.7 * std::abs(step);
    double kept = 0;
    for (size_t i = segment.begin; i < segment.end; ++i) {
      if (std::abs(values[i] - segment.level) < jump) ++kept;
    }
    if (kept < (noise > kNoNoise ? 3 : 2)) return false;

    // Spikes may come in bursts, so take the higher of a near and a wide estimate.
    const double rate = std::max(SpikeRate(segment, jump, kWindow / 3, 0),
                                 SpikeRate(segment, jump, 2 * kWindow, 0.1));
    const bool at_an_end = segment.begin == 0 || segment.end == values.size();
    double chance =
        (at_an_end ? 1 : Count(std::min(values.size(), 4 * kWindow))) * std::pow(rate, kept);
    for (size_t miss = 1; Count(miss) <= Count(segment.size()) - kept; ++miss) {
      chance *= (1 - rate) * (kept + Count(miss)) / Count(miss);
    }
    return chance < kRunChance;
  }

  // Returns the evidence for a step between two segments, where 1 is just enough.
  double StepStrength(const Segment& left, const Segment& right) const {
    const Segment before = EndOf(left);
    const Segment after = StartOf(right);
    const double step = after.At(right.begin) - before.At(right.begin);
    const double deviations = std::abs(step) / NoiseAt(right.begin);
    // The end of a line is far less certain than a level, and the drift may bend there.
    const auto variance = [](const Segment& segment) {
      return (segment.slope == 0 ? 1 : 10) / Count(std::min(segment.size(), kWindow));
    };
    const double error = correlation_factor_ * std::sqrt(variance(before) + variance(after));
    const double strength = std::min(deviations / error / threshold_, deviations / kMinStep);
    const auto lasts = [&](const Segment& segment) {
      return segment.slope != 0 || IsLasting(segment, step);
    };
    if (strength < 1 || (lasts(before) && lasts(after))) return strength;
    // A short-lived segment between two strong steps joins the nearer level.
    return 1 - 1 / (1 + strength);
  }

  // Repeatedly joins the two neighbours with the lowest `score`, while that score is under 1.
  template <typename Score, typename Fit>
  void JoinWeakest(Score score, Fit fit) {
    std::vector<double> scores;
    for (size_t i = 0; i + 1 < segments_.size(); ++i) {
      scores.push_back(score(segments_[i], segments_[i + 1]));
    }
    while (!scores.empty()) {
      const auto weakest = std::ranges::min_element(scores);
      if (*weakest >= 1) return;
      const auto i = static_cast<size_t>(weakest - scores.begin());
      segments_[i] = fit(segments_[i].begin, segments_[i + 1].end);
      segments_.erase(segments_.begin() + static_cast<ptrdiff_t>(i + 1));
      scores.erase(weakest);
      if (i > 0) scores[i - 1] = score(segments_[i - 1], segments_[i]);
      if (i < scores.size()) scores[i] = score(segments_[i], segments_[i + 1]);
    }
  }

  void Prune() {
    JoinWeakest(
        [&](const Segment& left, const Segment& right) {
          return left.slope == 0 && right.slope == 0 ? StepStrength(left, right) : 1;
        },
        [](size_t begin, size_t end) { return Segment{.begin = begin, .end = end}; });
  }

  // Moves each boundary to where the remaining levels fit best.
  void Relocate() {
    for (size_t k = 0; k + 1 < segments_.size(); ++k) {
      const Segment before = EndOf(segments_[k]);
      const Segment after = StartOf(segments_[k + 1]);
      const double noise = NoiseAt(after.begin);
      double loss = 0;
      double least = std::numeric_limits<double>::infinity();
      for (size_t i = before.begin; i + 1 < after.end; ++i) {
        const double value = series_.values[i];
        const double to_before = value - before.At(i);
        const double to_after = value - after.At(i);
        loss += Loss(to_before, noise) - Loss(to_after, noise);
        // A point that is an outlier to both levels goes with the nearer level.
        loss += std::abs(to_before) < std::abs(to_after) ? -1e-6 : 1e-6;
        if (loss < least) {
          least = loss;
          segments_[k].end = segments_[k + 1].begin = i + 1;
        }
      }
    }
  }

  // Returns under 1 if one line should replace both segments. The step was placed where it fits
  // best, so the line is allowed to fit somewhat worse.
  double CostOfLine(const Segment& left, const Segment& right) const {
    const size_t size = left.size() + right.size();
    if (size < kMinDriftPoints || NoiseAt(right.begin) <= kNoNoise) return 1;
    const double allowance =
        std::min(Count(size) / 6, left.slope == 0 && right.slope == 0 ? 8. : 16.);
    return 1 + FitLine(series_, left.begin, right.end).loss - left.loss - right.loss - allowance;
  }

  bool IsDrift(const Segment& line) const {
    const double noise =
        std::ranges::max(std::span(series_.noise).subspan(line.begin, line.size()));
    const double deviations = std::abs(line.slope) * Count(line.size()) / noise;
    const double error = correlation_factor_ * std::sqrt(12 / Count(line.size()));
    return line.size() >= kMinDriftPoints && deviations > std::max(kMinDrift, threshold_ * error);
  }

  void Refit() {
    for (Segment& segment : segments_) {
      const Segment line = FitLine(series_, segment.begin, segment.end);
      segment = IsDrift(line) ? line : FitLevel(series_, segment.begin, segment.end);
    }
  }

  void JoinStairs() {
    JoinWeakest([&](const Segment& left, const Segment& right) { return CostOfLine(left, right); },
                [&](size_t begin, size_t end) { return FitLine(series_, begin, end); });
  }

  std::vector<ChangePoint> Changes() const {
    std::vector<ChangePoint> changes;
    for (size_t k = 0; k < segments_.size(); ++k) {
      const Segment& segment = segments_[k];
      if (k > 0) {
        const Segment& previous = segments_[k - 1];
        if (StepStrength(previous, segment) >= 1) {
          changes.push_back({.index = segment.begin,
                             .last_index = segment.begin,
                             .before = EndOf(previous).At(segment.begin),
                             .after = StartOf(segment).At(segment.begin),
                             .noise = NoiseAt(segment.begin)});
        }
      }
      if (segment.slope != 0) AddDrift(segment, changes);
    }
    return changes;
  }

  // A drift that bends is still one drift.
  void AddDrift(const Segment& line, std::vector<ChangePoint>& changes) const {
    const bool continues = !changes.empty() && changes.back().kind == ChangePoint::Kind::kDrift &&
                           changes.back().last_index + kMinDriftPoints >= line.begin &&
                           (changes.back().after > changes.back().before) == (line.slope > 0);
    if (!continues) {
      // The line's first point is still at the old level.
      changes.push_back({.kind = ChangePoint::Kind::kDrift,
                         .index = line.begin + 1,
                         .before = line.level,
                         .noise = series_.noise[line.begin]});
    }
    changes.back().last_index = line.end - 1;
    changes.back().after = line.At(line.end - 1);
  }

  NoisySeries series_;
  double correlation_factor_ = 1;
  // In standard errors.
  double threshold_ = 0;
  std::vector<Segment> segments_;
};

// Returns whether the folded values still jump by the gap. If so, the "modes" are only the rounding
// of a coarse scale.
bool HasThirdMode(std::span<const double> folded, const TwoModes& modes) {
  size_t jumps = 0;
  for (size_t i = 1; i < folded.size(); ++i) {
    if (std::abs(std::abs(folded[i] - folded[i - 1]) - modes.gap) < modes.gap / 4) ++jumps;
  }
  return jumps >= std::max<size_t>(4, folded.size() / 20);
}

// In a series with two modes, both modes may move, or one mode may take over from the other.
std::vector<ChangePoint> FindWithModes(std::span<const double> values) {
  const std::optional<TwoModes> modes = FindTwoModes(values);
  if (!modes) return Detector(values, Jumps::kLeftOut).Find();
  const std::vector<double> folded = FoldModes(values, *modes);
  if (HasThirdMode(folded, *modes)) return Detector(values, Jumps::kIncluded).Find();
  std::vector<ChangePoint> changes = Detector(folded, Jumps::kLeftOut, modes->noise).Find();
  // Folding takes the gap to be constant, so a gap that wanders a little looks like a drift.
  std::erase_if(changes, [&](const ChangePoint& change) {
    return change.kind == ChangePoint::Kind::kDrift &&
           std::abs(change.after - change.before) < modes->gap / 10;
  });
  std::vector<size_t> ends;
  for (const ChangePoint& change : changes) {
    if (change.kind == ChangePoint::Kind::kDrift) return changes;
    ends.push_back(change.index);
  }
  ends.push_back(values.size());
  size_t begin = 0;
  for (const size_t end : ends) {
    if (end - begin >= kWindow) {
      for (ChangePoint change :
           Detector(values.subspan(begin, end - begin), Jumps::kIncluded).Find()) {
        change.index += begin;
        change.last_index += begin;
        changes.push_back(change);
      }
    }
    begin = end;
  }
  std::ranges::stable_sort(changes, {}, &ChangePoint::index);
  return changes;
}

// Undoes the rounding error of scaling, so that a count of 3 is exactly 3 again.
double SnapToValue(double level, std::span<const double> values) {
  const auto same = std::ranges::find_if(
      values, [&](double value) { return std::abs(value - level) <= 1e-12 * std::abs(level); });
  return same == values.end() ? level : *same;
}

}  // namespace

std::vector<ChangePoint> FindChangePoints(std::span<const double> values) {
  std::vector<size_t> places;
  std::vector<double> scaled;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!std::isfinite(values[i])) continue;
    places.push_back(i);
    scaled.push_back(values[i]);
  }
  if (scaled.size() < kMinPoints) return {};
  const auto [least, most] = std::ranges::minmax(scaled);
  if (least == most) return {};

  // Noise and changes tend to be proportional to the level, except in counts, which often tie.
  size_t ties = 0;
  for (size_t i = 1; i < scaled.size(); ++i) ties += scaled[i] == scaled[i - 1] ? 1 : 0;
  const bool logarithmic = least > 0 && 4 * ties < scaled.size();
  const double unit = std::max(std::abs(least), std::abs(most));
  for (double& value : scaled) value = logarithmic ? std::log(value) : value / unit;
  const auto unscaled = [&](double level) {
    return SnapToValue(std::clamp(logarithmic ? std::exp(level) : level * unit, least, most),
                       values);
  };

  std::vector<ChangePoint> changes = FindWithModes(scaled);
  for (ChangePoint& change : changes) {
    change.index = places[change.index];
    change.last_index = places[change.last_index];
    change.before = unscaled(change.before);
    change.after = unscaled(change.after);
    change.noise =
        change.noise > kNoNoise ? change.noise * (logarithmic ? change.before : unit) : 0;
  }
  std::erase_if(changes, [](const ChangePoint& change) {
    return std::abs(change.after - change.before) <= kMinShare * std::abs(change.before);
  });
  return changes;
}

}  // namespace tandem
