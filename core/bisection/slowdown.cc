#include "core/bisection/slowdown.h"

#include <algorithm>
#include <cmath>

#include "core/statistics.h"

namespace tandem::bisection {
namespace {

constexpr double kErrorsInHalfWidth = 1.96;
constexpr double kLeastError = 0.0005;
constexpr double kErrorWithoutInterval = 0.02;
// In standard errors.
constexpr double kContradiction = 3;

double Logarithm(double percent) { return std::log1p(percent / 100); }

Slowdown OneRun(const v1::Estimate& percent) {
  const double error =
      percent.has_low() && percent.has_high()
          ? (Logarithm(percent.high()) - Logarithm(percent.low())) / (2 * kErrorsInHalfWidth)
          : kErrorWithoutInterval;
  return {Logarithm(percent.value()), std::max(error, kLeastError), 1};
}

void DropStray(std::vector<Slowdown>& runs) {
  if (runs.size() < 3) return;
  std::vector<double> values(runs.size());
  std::ranges::transform(runs, values.begin(), &Slowdown::value);
  const double median = Median(values);
  const auto distance = [&](const Slowdown& run) { return std::abs(run.value - median); };
  std::ranges::sort(runs, {}, distance);
  const double others = distance(runs[runs.size() - 2]);
  if (distance(runs.back()) > kContradiction * std::max(runs.back().error, others)) runs.pop_back();
}

}  // namespace

Slowdown Slowdown::Pool(const std::vector<v1::Estimate>& percents) {
  if (percents.empty()) return {};
  std::vector<Slowdown> kept(percents.size());
  std::ranges::transform(percents, kept.begin(), OneRun);
  DropStray(kept);
  double weight = 0;
  double sum = 0;
  for (const Slowdown& run : kept) {
    weight += 1 / (run.error * run.error);
    sum += run.value / (run.error * run.error);
  }
  const double mean = sum / weight;
  double squares = 0;
  for (const Slowdown& run : kept) squares += std::pow((run.value - mean) / run.error, 2);
  const double scatter = kept.size() > 1 ? std::sqrt(squares / (kept.size() - 1)) : 0;
  return {mean, std::max(scatter, 1.0) / std::sqrt(weight), static_cast<int>(percents.size()),
          percents.size() == 2 && scatter > kContradiction};
}

v1::Estimate Slowdown::InPercent() const {
  v1::Estimate percent;
  percent.set_value(100 * std::expm1(value));
  percent.set_low(100 * std::expm1(value - kErrorsInHalfWidth * error));
  percent.set_high(100 * std::expm1(value + kErrorsInHalfWidth * error));
  return percent;
}

}  // namespace tandem::bisection
