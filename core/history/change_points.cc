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
// Low, so that every real step is among the proposals.
constexpr double kProposalPenalty = 8;
constexpr double kPlainStepPenalty = 45;
// A step is judged by at most so many points on each side.
constexpr size_t kWindow = 60;
// Smaller changes are not worth an alert, however sure: in standard deviations, and as a share.
constexpr double kMinStep = 1.25;
constexpr double kMinDrift = 2;
constexpr double kMinShare = 0.001;
// How seldom spikes may line up to look like a level.
constexpr double kRunChance = 0.001;
constexpr size_t kShortestDrift = 8;

double Count(size_t count) { return static_cast<double>(count); }

// Proposes levels, prunes those that noise explains, and joins stairs into lines.
class Detector {
 public:
  Detector(std::span<const double> values, Jumps jumps, double least_noise = kNoNoise)
      : series_{{values.begin(), values.end()}, LocalNoise(values, jumps)} {
    for (double& noise : series_.noise) noise = std::max(noise, least_noise);
    // Steps would pass for correlation, so the plain ones are taken out first.
    std::vector<double> residuals = series_.values;
    for (const Piece& piece : Partition(series_, kPlainStepPenalty)) {
      for (size_t i = piece.begin; i < piece.end; ++i) residuals[i] -= piece.level;
    }
    correlation_factor_ = CorrelationFactor(residuals, jumps);
    // Normal, for the best of so many places, then widened as Student's t is.
    const double count = Count(values.size());
    const double z = std::sqrt(2 * std::log(count) + 13);
    threshold_ = z * (1 + (z * z + 1) / (3 * std::min(count, 100.0)));
  }

  std::vector<ChangePoint> Find() {
    pieces_ = Partition(series_, kProposalPenalty);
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

  Piece Ending(const Piece& piece) const {
    if (piece.slope != 0) return piece;
    return FitLevel(series_, piece.end - std::min(piece.size(), kWindow), piece.end);
  }

  Piece Beginning(const Piece& piece) const {
    if (piece.slope != 0) return piece;
    return FitLevel(series_, piece.begin, piece.begin + std::min(piece.size(), kWindow));
  }

  // A generous share of the points within `reach` of a piece that jump away and straight back.
  double SpikeRate(const Piece& piece, double jump, size_t reach, double unseen) const {
    const std::vector<double>& values = series_.values;
    const size_t first = piece.begin - std::min(piece.begin, reach);
    const size_t last = std::min(piece.end + reach, values.size());
    double spikes = 0;
    for (size_t i = first + 1; i + 1 < last; ++i) {
      const double out = values[i] - values[i - 1];
      const double back = values[i] - values[i + 1];
      if (out * back > 0 && std::min(std::abs(out), std::abs(back)) > jump) ++spikes;
    }
    return std::min(0.6, (1.5 * spikes + unseen) / Count(last - first));
  }

  // Whether more points keep to a short piece's level than the spikes nearby would put there.
  bool Lasts(const Piece& piece, double step) const {
    if (piece.size() >= kWindow) return true;
    const std::vector<double>& values = series_.values;
    const double noise = series_.noise[piece.begin];
    const double jump = 0.7 * std::abs(step);
    double kept = 0;
    for (size_t i = piece.begin; i < piece.end; ++i) {
      if (std::abs(values[i] - piece.level) < jump) ++kept;
    }
    if (kept < (noise > kNoNoise ? 3 : 2)) return false;

    // Spikes may come in spells.
    const double rate =
        std::max(SpikeRate(piece, jump, kWindow / 3, 0), SpikeRate(piece, jump, 2 * kWindow, 0.1));
    const bool at_an_end = piece.begin == 0 || piece.end == values.size();
    double chance =
        (at_an_end ? 1 : Count(std::min(values.size(), 4 * kWindow))) * std::pow(rate, kept);
    for (size_t miss = 1; Count(miss) <= Count(piece.size()) - kept; ++miss) {
      chance *= (1 - rate) * (kept + Count(miss)) / Count(miss);
    }
    return chance < kRunChance;
  }

  // The evidence for a step between two pieces: 1 is just enough.
  double Strength(const Piece& left, const Piece& right) const {
    const Piece before = Ending(left);
    const Piece after = Beginning(right);
    const double step = after.At(right.begin) - before.At(right.begin);
    const double deviations = std::abs(step) / NoiseAt(right.begin);
    // The end of a line is far less sure than a level, and the drift may bend there.
    const auto variance = [](const Piece& piece) {
      return (piece.slope == 0 ? 1 : 10) / Count(std::min(piece.size(), kWindow));
    };
    const double error = correlation_factor_ * std::sqrt(variance(before) + variance(after));
    const double strength = std::min(deviations / error / threshold_, deviations / kMinStep);
    const auto lasts = [&](const Piece& piece) { return piece.slope != 0 || Lasts(piece, step); };
    if (strength < 1 || (lasts(before) && lasts(after))) return strength;
    // Between two strong steps, a passing piece joins the nearer level.
    return 1 - 1 / (1 + strength);
  }

  // Again and again, joins the two neighbours that `score` rates lowest, while that is under 1.
  template <typename Score, typename Fit>
  void JoinWeakest(Score score, Fit fit) {
    std::vector<double> scores;
    for (size_t i = 0; i + 1 < pieces_.size(); ++i) {
      scores.push_back(score(pieces_[i], pieces_[i + 1]));
    }
    while (!scores.empty()) {
      const auto weakest = std::ranges::min_element(scores);
      if (*weakest >= 1) return;
      const auto i = static_cast<size_t>(weakest - scores.begin());
      pieces_[i] = fit(pieces_[i].begin, pieces_[i + 1].end);
      pieces_.erase(pieces_.begin() + static_cast<ptrdiff_t>(i + 1));
      scores.erase(weakest);
      if (i > 0) scores[i - 1] = score(pieces_[i - 1], pieces_[i]);
      if (i < scores.size()) scores[i] = score(pieces_[i], pieces_[i + 1]);
    }
  }

  void Prune() {
    JoinWeakest(
        [&](const Piece& left, const Piece& right) {
          return left.slope == 0 && right.slope == 0 ? Strength(left, right) : 1;
        },
        [](size_t begin, size_t end) { return Piece{.begin = begin, .end = end}; });
  }

  // Moves each boundary to where the levels that are left fit best.
  void Relocate() {
    for (size_t k = 0; k + 1 < pieces_.size(); ++k) {
      const Piece before = Ending(pieces_[k]);
      const Piece after = Beginning(pieces_[k + 1]);
      const double noise = NoiseAt(after.begin);
      double loss = 0;
      double least = std::numeric_limits<double>::infinity();
      for (size_t i = before.begin; i + 1 < after.end; ++i) {
        const double value = series_.values[i];
        const double to_before = value - before.At(i);
        const double to_after = value - after.At(i);
        loss += Loss(to_before, noise) - Loss(to_after, noise);
        // An outlier to both levels goes with the nearer.
        loss += std::abs(to_before) < std::abs(to_after) ? -1e-6 : 1e-6;
        if (loss < least) {
          least = loss;
          pieces_[k].end = pieces_[k + 1].begin = i + 1;
        }
      }
    }
  }

  // A step was placed where it fits best, so a line may fit somewhat worse and still be the truth.
  double CostOfLine(const Piece& left, const Piece& right) const {
    const size_t size = left.size() + right.size();
    if (size < kShortestDrift || NoiseAt(right.begin) <= kNoNoise) return 1;
    const double allowance =
        std::min(Count(size) / 6, left.slope == 0 && right.slope == 0 ? 8. : 16.);
    return 1 + FitLine(series_, left.begin, right.end).loss - left.loss - right.loss - allowance;
  }

  bool Drifts(const Piece& line) const {
    const double noise =
        std::ranges::max(std::span(series_.noise).subspan(line.begin, line.size()));
    const double deviations = std::abs(line.slope) * Count(line.size()) / noise;
    const double error = correlation_factor_ * std::sqrt(12 / Count(line.size()));
    return line.size() >= kShortestDrift && deviations > std::max(kMinDrift, threshold_ * error);
  }

  void Refit() {
    for (Piece& piece : pieces_) {
      const Piece line = FitLine(series_, piece.begin, piece.end);
      piece = Drifts(line) ? line : FitLevel(series_, piece.begin, piece.end);
    }
  }

  void JoinStairs() {
    JoinWeakest([&](const Piece& left, const Piece& right) { return CostOfLine(left, right); },
                [&](size_t begin, size_t end) { return FitLine(series_, begin, end); });
  }

  std::vector<ChangePoint> Changes() const {
    std::vector<ChangePoint> changes;
    for (size_t k = 0; k < pieces_.size(); ++k) {
      const Piece& piece = pieces_[k];
      if (k > 0) {
        const Piece& previous = pieces_[k - 1];
        if (Strength(previous, piece) >= 1) {
          changes.push_back({.index = piece.begin,
                             .last_index = piece.begin,
                             .before = Ending(previous).At(piece.begin),
                             .after = Beginning(piece).At(piece.begin),
                             .noise = NoiseAt(piece.begin)});
        }
      }
      if (piece.slope != 0) AddDrift(piece, changes);
    }
    return changes;
  }

  // A drift that bends is still one drift.
  void AddDrift(const Piece& line, std::vector<ChangePoint>& changes) const {
    const bool continues = !changes.empty() && changes.back().kind == ChangePoint::Kind::kDrift &&
                           changes.back().last_index + kShortestDrift >= line.begin &&
                           (changes.back().after > changes.back().before) == (line.slope > 0);
    if (!continues) {
      // Its first point is the level that it leaves.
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
  std::vector<Piece> pieces_;
};

// Then they were no modes, but the marks of a coarse scale.
bool HasThirdMode(std::span<const double> folded, const TwoModes& modes) {
  size_t jumps = 0;
  for (size_t i = 1; i < folded.size(); ++i) {
    if (std::abs(std::abs(folded[i] - folded[i - 1]) - modes.gap) < modes.gap / 4) ++jumps;
  }
  return jumps >= std::max<size_t>(4, folded.size() / 20);
}

// With two modes, both may move, or one may take over from the other.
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

// Takes off the last bits that scaling disturbed, so that a count of 3 is 3 again.
double Restored(double level, std::span<const double> values) {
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

  // Noise and changes tend to be in proportion to the level, but for counts, which often tie.
  size_t ties = 0;
  for (size_t i = 1; i < scaled.size(); ++i) ties += scaled[i] == scaled[i - 1] ? 1 : 0;
  const bool logarithmic = least > 0 && 4 * ties < scaled.size();
  const double unit = std::max(std::abs(least), std::abs(most));
  for (double& value : scaled) value = logarithmic ? std::log(value) : value / unit;
  const auto unscaled = [&](double level) {
    return Restored(std::clamp(logarithmic ? std::exp(level) : level * unit, least, most), values);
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
