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

// The t such that Student's distribution has `confidence` of its mass within ±t.
double StudentT(double confidence, double degrees_of_freedom);

struct Location {
  double value = 0;
  // Of the estimate, not of the data.
  double variance = 0;
};

// The mean without the `trimmed` lowest and highest values, and its variance after Tukey and
// McLaughlin. At least two values must be left, or all.
Location TrimmedMean(std::vector<double> values, size_t trimmed);

// The median of all pairwise means: nearly as efficient as the mean on normal data, yet unmoved by
// the spikes that timings have. Its variance comes from the width of Wilcoxon's signed-rank
// interval. Takes quadratic time.
Location HodgesLehmann(std::span<const double> values);

}  // namespace tandem
