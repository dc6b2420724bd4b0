#include "core/timing/slowdown.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/scheduling/builds.h"
#include "core/text/rounding.h"

namespace tandem {
namespace {

constexpr double kErrorsInInterval = 2 * 1.96;
// If runs scatter over twice as much as their pairs predict, something shifts whole runs.
constexpr double kMaxVarianceRatio = 4;

// An interpreter's start fixes a memory layout, and a compilation may choose kernels by timing
// them. Either can favour one side in every pair of a run.
bool HasIndependentPairs(const v1::JobSpec& spec, const v1::Result& result) {
  const v1::SideSpec& baseline = spec.baseline();
  const v1::SideSpec& candidate = spec.candidate();
  const bool shares_interpreter = !baseline.own_server() && !candidate.own_server() &&
                                  baseline.environment() == candidate.environment() &&
                                  BuiltCommit(spec, baseline) == BuiltCommit(spec, candidate);
  return shares_interpreter && !result.has_compile_seconds() && result.graphs() == 0;
}

}  // namespace

Slowdown Slowdown::OfRun(const v1::JobSpec& spec, const v1::Result& result) {
  Slowdown run = OfSpeedup(result.speedup());
  if (result.timing().pairs() < 2) return run;
  run.degrees_of_freedom = static_cast<int>(result.timing().pairs()) - 1;
  run.error *= kErrorsInInterval / 2 / StudentT(0.95, run.degrees_of_freedom);
  run.has_independent_pairs = HasIndependentPairs(spec, result);
  return run;
}

Slowdown Slowdown::OfSpeedup(const v1::Estimate& speedup) {
  const double width = speedup.low() > 0 ? std::log(speedup.high() / speedup.low()) : 0;
  return {-std::log(speedup.value()), width / kErrorsInInterval, 1};
}

Slowdown Slowdown::OfPercent(const v1::Estimate& percent) {
  const double width = std::log1p(percent.high() / 100) - std::log1p(percent.low() / 100);
  return {std::log1p(percent.value() / 100), width / kErrorsInInterval, 1};
}

Slowdown Slowdown::Pool(std::span<const Slowdown> runs) {
  if (runs.empty()) return {};
  if (runs.size() == 1) return runs.front();
  std::vector<double> values;
  std::vector<double> variances;
  double doubt_of_variances = 0;
  for (const Slowdown& run : runs) {
    values.push_back(run.value);
    variances.push_back(run.error * run.error);
    doubt_of_variances += std::pow(variances.back(), 2) / run.degrees_of_freedom;
  }
  const auto count = static_cast<int>(runs.size());
  const double variance = std::max(Mean(variances), Variance(values));
  const bool pairs_explain_scatter = variance <= kMaxVarianceRatio * Mean(variances);
  Slowdown pooled{
      Mean(values), std::sqrt(variance / count), count, count - 1,
      pairs_explain_scatter && std::ranges::all_of(runs, &Slowdown::has_independent_pairs)};
  if (pooled.has_independent_pairs && doubt_of_variances > 0) {
    // This is Satterthwaite's rule, as one run may be far noisier than the others.
    pooled.degrees_of_freedom =
        static_cast<int>(std::round(std::pow(count * Mean(variances), 2) / doubt_of_variances));
  }
  return pooled;
}

double Slowdown::Margin(double confidence) const {
  return error * StudentT(confidence, degrees_of_freedom);
}

v1::Estimate Slowdown::InPercent() const {
  v1::Estimate percent;
  percent.set_value(100 * std::expm1(value));
  if (error == 0) return percent;
  const double margin = Margin();
  percent.set_low(100 * std::expm1(value - margin));
  percent.set_high(100 * std::expm1(value + margin));
  return percent;
}

std::string FormatSlowdown(double percent) {
  return absl::StrFormat("%.1f%% %s", std::abs(percent), percent < 0 ? "faster" : "slower");
}

std::string FormatSlowdown(const v1::Estimate& percent) {
  if (!percent.has_low() || !percent.has_high()) return FormatSlowdown(percent.value());
  const bool faster = percent.value() < 0;
  const double low = faster ? -percent.high() : percent.low();
  const double high = faster ? -percent.low() : percent.high();
  return absl::StrFormat("%s %s", FormatSlowdown(percent.value()), FormatInterval({low, high}, 1));
}

}  // namespace tandem
