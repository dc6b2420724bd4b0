// A job's facts in words.

#pragma once

#include <string>

#include "core/job/job_match.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// "ok, 1.42× [1.40, 1.44]" or "failed (crash)".
std::string OutcomeOf(const v1::Job& job);

// The speedup, with a label if not all of the candidate was compiled. Empty if there is neither.
std::string SpeedupOf(const v1::Result& result);

// When compiling has paid for itself: "1200 calls", "never", or nothing if that is not known.
std::string BreakEvenOf(const v1::Result& result);

// Rounded outwards, so that the printed interval holds the measured one.
std::string FormatSpeedup(const v1::Estimate& speedup);

// To three figures, in µs, ms or s.
std::string FormatSeconds(double seconds);

// Such as "12.3 GB/s" or "1.23 TFLOP/s".
std::string FormatRate(double per_second, bool flops);

// Such as "92% of operators, 97% of time".
std::string FormatCoverage(const v1::Coverage& coverage);

// Of one result; empty for a sweep as a whole, and for a model's own.
std::string ShapeOf(const v1::Job& job);

// 0 if it is not known.
uint32_t BatchSizeOf(const v1::Job& job);

}  // namespace tandem
