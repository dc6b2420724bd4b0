#pragma once

#include <vector>

#include "tandem/v1/result.pb.h"

namespace tandem::bisection {

// What some paired runs say together, as the logarithm of the ratio of their times.
struct Slowdown {
  double value = 0;
  // The standard error.
  double error = 0;
  int runs = 0;
  // There are two runs, and they contradict each other.
  bool disputed = false;

  // Of runs in percent. The error grows if they scatter more than their intervals allow, and of
  // three or more, one that stands apart is left out.
  static Slowdown Pool(const std::vector<v1::Estimate>& percents);

  // With its 95% interval.
  v1::Estimate InPercent() const;

  // It is at least `least`, and chance would seldom make so much of nothing.
  bool Reaches(double least) const { return value >= least && value > 2.5 * error; }
  bool StaysBelow(double limit) const { return value + 2 * error < limit; }
};

}  // namespace tandem::bisection
