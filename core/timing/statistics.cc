#include "core/timing/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "boost/math/distributions/students_t.hpp"

namespace tandem {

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
  const double place = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(place);
  const size_t above = std::min(below + 1, values.size() - 1);
  return std::lerp(values[below], values[above], place - static_cast<double>(below));
}

double Median(std::vector<double> values) { return Quantile(std::move(values), 0.5); }

double RobustDeviation(std::vector<double> values) {
  constexpr double kNormalScale = 1.4826;
  const double median = Median(values);
  for (double& value : values) value = std::abs(value - median);
  return kNormalScale * Median(std::move(values));
}

double StudentT(double confidence, double degrees_of_freedom) {
  // By default Boost computes in long double, which takes several times as long.
  using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return quantile(boost::math::students_t_distribution<double, InDouble>(degrees_of_freedom),
                  (1 + confidence) / 2);
}

}  // namespace tandem
