#pragma once

#include <optional>

#include "tandem/v1/result.pb.h"

namespace tandem {

// How fast an operator or kernel does its work.
struct Rates {
  std::optional<double> bytes_per_second;
  std::optional<double> flops_per_second;
  // The share of peak arithmetic if operations are counted, and otherwise of peak bandwidth.
  std::optional<double> share_of_peak;

  static Rates Of(const v1::Work& work, const v1::Latency& latency, const v1::Peak& peak) {
    Rates rates;
    const double seconds = latency.median() / 1000;
    if (!(seconds > 0)) return rates;
    if (work.has_bytes()) rates.bytes_per_second = work.bytes() / seconds;
    if (work.has_flops()) rates.flops_per_second = work.flops() / seconds;
    const double most = work.has_flops() ? peak.flops_per_second() : peak.bytes_per_second();
    if (most > 0 && rates.main() > 0) rates.share_of_peak = rates.main() / most;
    return rates;
  }

  // Returns the rate that share_of_peak refers to, or 0 if there is no rate.
  double main() const { return flops_per_second.value_or(bytes_per_second.value_or(0)); }
};

}  // namespace tandem
