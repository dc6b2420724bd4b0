// Each function needs at least one value.

#pragma once

#include <span>
#include <vector>

namespace tandem {

double Mean(std::span<const double> values);

// The unbiased estimate; 0 for one value.
double Variance(std::span<const double> values);

// Interpolates between the nearest two values.
double Quantile(std::vector<double> values, double fraction);
double Median(std::vector<double> values);

// A standard deviation that outliers do not move: the scaled median absolute deviation.
double RobustDeviation(std::vector<double> values);

// Student's distribution is as good as normal from here.
inline constexpr int kManyDegrees = 1000;

// The t such that Student's distribution has `confidence` of its mass within ±t.
double StudentT(double confidence, double degrees_of_freedom);

struct Location {
  double value = 0;
  // Of the estimate, not of the data.
  double variance = 0;
};

}  // namespace tandem
