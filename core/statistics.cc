#include "core/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "boost/math/distributions/students_t.hpp"

namespace tandem {
namespace {

double QuantileOfSorted(const std::vector<double>& sorted, double fraction) {
  const double place = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(place);
  const size_t above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted[below], sorted[above], place - static_cast<double>(below));
}

}  // namespace

double Mean(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

double Variance(std::span<const double> values) {
  if (values.size() < 2) return 0;
  const double mean = Mean(values);
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return sum / static_cast<double>(values.size() - 1);
}

double Quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  return QuantileOfSorted(values, fraction);
}

double Median(std::vector<double> values) { return Quantile(std::move(values), 0.5); }

double RobustDeviation(std::vector<double> values) {
  constexpr double kNormalScale = 1.4826;
  const double median = Median(values);
  for (double& value : values) value = std::abs(value - median);
  return kNormalScale * Median(std::move(values));
}

double StudentT(double confidence, double degrees_of_freedom) {
  return quantile(boost::math::students_t(degrees_of_freedom), (1 + confidence) / 2);
}

Location TrimmedMean(std::vector<double> values, size_t trimmed) {
  std::ranges::sort(values);
  const auto kept = std::span(values).subspan(trimmed, values.size() - 2 * trimmed);
  if (kept.size() < 2) return {.value = Mean(kept)};
  std::ranges::fill(std::span(values).first(trimmed), kept.front());
  std::ranges::fill(std::span(values).last(trimmed), kept.back());
  const auto count = static_cast<double>(kept.size());
  return {Mean(kept),
          Variance(values) * static_cast<double>(values.size() - 1) / (count * (count - 1))};
}

Location HodgesLehmann(std::span<const double> values) {
  std::vector<double> means;
  means.reserve(values.size() * (values.size() + 1) / 2);
  for (size_t i = 0; i < values.size(); ++i) {
    for (size_t j = i; j < values.size(); ++j) means.push_back((values[i] + values[j]) / 2);
  }
  std::ranges::sort(means);

  // The interval reaches z standard deviations of the signed-rank statistic from the middle: two,
  // or as many as there are values for.
  const auto n = static_cast<double>(values.size());
  const double deviation =
      std::sqrt(n * (n + 1) * (2 * n + 1) / 24) / static_cast<double>(means.size());
  const double reach = std::min(2 * deviation, 0.5);
  const double width = QuantileOfSorted(means, 0.5 + reach) - QuantileOfSorted(means, 0.5 - reach);
  const double standard_error = width / (2 * reach / deviation);
  return {QuantileOfSorted(means, 0.5), standard_error * standard_error};
}

}  // namespace tandem
