// Finds patterns in the timings that make a result doubtful.

#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tandem/v1/result.pb.h"

namespace tandem {

// Returns a "drift" or a "bimodal" warning, if the samples show either pattern.
std::vector<v1::Warning> SampleWarnings(std::span<const v1::PairSamples> pairs);

inline constexpr std::string_view kSlowBaseline = "slow_baseline";

// Warns of a baseline far slower than the same baseline was elsewhere, as that inflates a speedup.
// `where` completes "it took 5 ms ...".
std::optional<v1::Warning> SlowBaselineWarning(double baseline_ms,
                                               const std::vector<double>& elsewhere_ms,
                                               std::string_view where);

}  // namespace tandem
