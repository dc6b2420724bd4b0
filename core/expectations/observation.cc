#include "core/expectations/observation.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/expectations/fields.h"

namespace tandem::expectations {

bool Agree(const Expectations& file, std::span<const Observation> seen, std::string_view field) {
  return std::ranges::all_of(seen, [&](const Observation& one) {
    if (!one.fields.contains(field)) return true;
    if (field == kFails && one.to_fail) return ExpectedFailure(file, *one.job) != nullptr;
    if (field != kFails && Holder(file, *one.job, field) == nullptr) return false;
    return !DeviationIn(file, *one.job, field);
  });
}

v1::Expectation Fitting(std::span<const Observation> seen, std::string_view field) {
  std::set<v1::ErrorKind> kinds;
  std::vector<double> figures;
  for (const Observation& one : seen) {
    if (!one.fields.contains(field)) continue;
    if (one.to_fail) kinds.insert(one.job->result().error().kind());
    if (const auto figure = FigureOf(*one.job, field)) figures.push_back(*figure);
  }
  v1::Expectation fitting;
  if (field == kFails) {
    fitting.set_fails(!kinds.empty());
    for (const v1::ErrorKind kind : kinds) fitting.add_error_kinds(kind);
    return fitting;
  }
  const auto [least, most] = std::ranges::minmax(figures);
  if (field == kGraphBreaks) fitting.set_graph_breaks(most);
  if (field == kRecompiles) fitting.set_recompiles(most);
  if (field == kMinSpeedup) fitting.set_min_speedup(FloorBelow(least));
  if (field == kCallCount) fitting.set_instructions((least + most) / 2);
  if (field == kCompileCount) fitting.set_compile_instructions((least + most) / 2);
  return fitting;
}

double FloorBelow(double speedup) {
  const double scale = speedup >= 0.1 ? 100 : 1e6;
  return std::max(std::floor(speedup * scale), 1.0) / scale;
}

}  // namespace tandem::expectations
