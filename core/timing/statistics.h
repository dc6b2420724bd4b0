// Basic statistics. Each function that takes values needs at least one.

#pragma once

#include <span>
#include <vector>

namespace tandem {

double Mean(std::span<const double> values);

// Returns the unbiased estimate, or 0 for a single value.
double Variance(std::span<const double> values);

// Interpolates between the nearest two values.
double Quantile(std::vector<double> values, double fraction);
double Median(std::vector<double> values);

// Returns a standard deviation that outliers do not move: the scaled median absolute deviation.
double RobustDeviation(std::vector<double> values);

// With this many degrees of freedom, Student's distribution is practically normal.
inline constexpr int kManyDegrees = 1000;

// Returns the t such that Student's distribution has `confidence` of its mass within ±t.
double StudentT(double confidence, double degrees_of_freedom);

struct MeanEstimate {
  double value = 0;
  // The variance of the estimate, not of the data.
  double variance = 0;
};

}  // namespace tandem
