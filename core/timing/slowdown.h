// Pools paired runs into one slowdown, for the gate, bisections and `tandem compare`.

#pragma once

#include <span>
#include <string>

#include "core/timing/statistics.h"
#include "tandem/v1/job.pb.h"
#include "tandem/v1/result.pb.h"

namespace tandem {

// The figures are logarithms of the ratio of the two times.
struct Slowdown {
  double value = 0;
  // The standard error.
  double error = 0;
  int runs = 0;
  // Many, if the number of pairs behind a single run's interval is not known.
  int degrees_of_freedom = kManyDegrees;
  // The pairs of one run share nothing that another run would draw afresh, so they differ from each
  // other as much as from the pairs of another run.
  bool has_independent_pairs = false;

  // Each converts one run, with its 95% interval if the run has an interval.
  static Slowdown OfRun(const v1::JobSpec& spec, const v1::Result& result);
  static Slowdown OfSpeedup(const v1::Estimate& speedup);
  static Slowdown OfPercent(const v1::Estimate& percent);

  // Returns the mean of single runs. The error comes from the runs' own intervals, or from the
  // scatter between the runs if that is larger. The degrees of freedom are those of the pairs if
  // all pairs are independent and the runs agree, and otherwise those of the runs.
  static Slowdown Pool(std::span<const Slowdown> runs);

  // Returns half the width of the interval with this confidence.
  double Margin(double confidence = 0.95) const;
  // Converts to percent, with the 95% interval unless the error is unknown.
  v1::Estimate InPercent() const;
};

// Formats a change of time as "11.6% slower [9.7, 13.5]" or "3.0% faster [2.1, 3.9]".
std::string FormatSlowdown(const v1::Estimate& percent);
std::string FormatSlowdown(double percent);

}  // namespace tandem
