#include "core/history/series_fit.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "core/history/series_noise.h"

namespace tandem {
namespace {

double MedianOfRange(const NoisySeries& series, size_t begin, size_t end) {
  const auto part = std::span(series.values).subspan(begin, end - begin);
  return UpperMedian({part.begin(), part.end()});
}

// Refits by least squares, leaving out the outliers to the current fit.
Segment RefineFit(const NoisySeries& series, Segment segment, bool sloped) {
  for (int round = 0; round < 3; ++round) {
    double count = 0;
    double sum_x = 0;
    double sum_xx = 0;
    double sum_y = 0;
    double sum_xy = 0;
    for (size_t i = segment.begin; i < segment.end; ++i) {
      const double y = series.values[i] - segment.At(i);
      if (std::abs(y) > kOutlier * series.noise[i]) continue;
      const auto x = static_cast<double>(i - segment.begin);
      ++count;
      sum_x += x;
      sum_xx += x * x;
      sum_y += y;
      sum_xy += x * y;
    }
    if (count < 2) break;
    const double slope =
        sloped ? (count * sum_xy - sum_x * sum_y) / (count * sum_xx - sum_x * sum_x) : 0;
    segment.slope += slope;
    segment.level += (sum_y - slope * sum_x) / count;
  }
  for (size_t i = segment.begin; i < segment.end; ++i) {
    segment.loss += Loss(series.values[i] - segment.At(i), series.noise[i]);
  }
  return segment;
}

// Returns the values, thinned out so that they are at least a third of their noise apart.
std::vector<double> CandidateLevels(std::vector<std::pair<double, double>> values_and_noise) {
  std::ranges::sort(values_and_noise);
  std::vector<double> levels;
  for (const auto& [value, noise] : values_and_noise) {
    if (levels.empty() || value - levels.back() > noise / 3) levels.push_back(value);
  }
  return levels;
}

// Finds the cheapest sequence of levels by Viterbi's algorithm. `loss(index, level)` is a point's
// cost at a level.
template <typename LossAt>
std::vector<Segment> BestPath(size_t count, std::span<const double> levels, double penalty,
                              LossAt loss) {
  std::vector<double> cost(levels.size());
  std::vector<size_t> since(levels.size());
  // The last segment of the best path to each point.
  std::vector<Segment> last(count);
  double least = 0;
  for (size_t i = 0; i < count; ++i) {
    const double new_segment_cost = least + penalty;
    least = std::numeric_limits<double>::infinity();
    for (size_t k = 0; k < levels.size(); ++k) {
      if (new_segment_cost < cost[k]) {
        cost[k] = new_segment_cost;
        since[k] = i;
      }
      cost[k] += loss(i, levels[k]);
      if (cost[k] < least) {
        least = cost[k];
        last[i] = {.begin = since[k], .end = i + 1, .level = levels[k]};
      }
    }
  }
  std::vector<Segment> path;
  for (size_t end = count; end > 0; end = path.back().begin) path.push_back(last[end - 1]);
  std::ranges::reverse(path);
  return path;
}

}  // namespace

Segment FitLevel(const NoisySeries& series, size_t begin, size_t end) {
  return RefineFit(series, {.begin = begin, .end = end, .level = MedianOfRange(series, begin, end)},
                   false);
}

Segment FitLine(const NoisySeries& series, size_t begin, size_t end) {
  if (end - begin < 4) return FitLevel(series, begin, end);
  // The first guess joins the medians of the two halves.
  const size_t half = (end - begin) / 2;
  const double first = MedianOfRange(series, begin, begin + half);
  const double slope =
      (MedianOfRange(series, end - half, end) - first) / static_cast<double>(end - begin - half);
  const double level = first - slope * static_cast<double>(half) / 2;
  return RefineFit(series, {.begin = begin, .end = end, .level = level, .slope = slope}, true);
}

std::vector<Segment> Partition(const NoisySeries& series, double penalty) {
  const std::vector<double>& values = series.values;
  std::vector<std::pair<double, double>> candidates;
  for (size_t i = 1; i + 1 < values.size(); ++i) {
    const auto [low, high] = std::minmax(values[i - 1], values[i + 1]);
    candidates.emplace_back(std::clamp(values[i], low, high), series.noise[i]);
  }
  return BestPath(values.size(), CandidateLevels(std::move(candidates)), penalty,
                  [&](size_t i, double level) { return Loss(values[i] - level, series.noise[i]); });
}

std::vector<double> FoldModes(std::span<const double> values, const TwoModes& modes) {
  // The penalty is high, because a mistake here creates a false step.
  constexpr double kPenalty = 40;
  std::vector<std::pair<double, double>> candidates;
  for (const double value : values) {
    candidates.emplace_back(value, modes.noise);
    candidates.emplace_back(value - modes.gap, modes.noise);
  }
  const std::vector<double> lower_levels = CandidateLevels(std::move(candidates));

  // The first round learns how common each mode is.
  std::vector<bool> upper(values.size());
  double upper_share = 0.5;
  for (int round = 0; round < 2; ++round) {
    const double lower_cost = -2 * std::log(1 - upper_share);
    const double upper_cost = -2 * std::log(upper_share);
    const auto loss = [&](size_t i, double level) {
      return std::min(Loss(values[i] - level, modes.noise) + lower_cost,
                      Loss(values[i] - level - modes.gap, modes.noise) + upper_cost);
    };
    for (const Segment& segment : BestPath(values.size(), lower_levels, kPenalty, loss)) {
      for (size_t i = segment.begin; i < segment.end; ++i) {
        upper[i] = values[i] > segment.level + modes.gap / 2;
      }
    }
    upper_share = static_cast<double>(std::ranges::count(upper, true) + 1) /
                  static_cast<double>(values.size() + 2);
  }

  std::vector<double> folded(values.begin(), values.end());
  const bool mostly_upper = upper_share > 0.5;
  for (size_t i = 0; i < folded.size(); ++i) {
    if (upper[i] != mostly_upper) folded[i] += mostly_upper ? modes.gap : -modes.gap;
  }
  return folded;
}

}  // namespace tandem
