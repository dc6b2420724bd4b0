// How much longer a call takes on one side than on the other. The gate, bisections and `compare`
// all pool their paired runs here.

#pragma once

#include <span>
#include <string>

#include "tandem/v1/result.pb.h"

namespace tandem {

// The figures are logarithms of the ratio of the two times.
struct Slowdown {
  double value = 0;
  // The standard error.
  double error = 0;
  int runs = 0;

  // Each is one run, with its 95% interval if it has one.
  static Slowdown OfSpeedup(const v1::Estimate& speedup);
  static Slowdown OfPercent(const v1::Estimate& percent);

  // The mean of single runs. Its error is that of the runs' own intervals, or that of the scatter
  // between the runs if the scatter is larger.
  static Slowdown Pool(std::span<const Slowdown> runs);

  // For Student's t. A single run has many, as its own interval already allows for its few pairs.
  int degrees_of_freedom() const;
  // Half the width of the interval with this confidence.
  double Margin(double confidence = 0.95) const;
  // With the 95% interval, unless nothing shows the error.
  v1::Estimate InPercent() const;
};

// "11.6% slower [9.7, 13.5]" or "3.0% faster [2.1, 3.9]", from a change of time in percent.
std::string FormatSlowdown(const v1::Estimate& percent);
std::string FormatSlowdown(double percent);

}  // namespace tandem
