// Formats a job's outcome and measurements as text.

#pragma once

#include <string>

#include "core/job/job_description.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// Returns text such as "ok, 1.42× [1.40, 1.44]" or "failed (crash)".
std::string OutcomeOf(const v1::Job& job);

// Returns the speedup, labelled if the candidate was not wholly compiled, or "" if there is
// neither.
std::string SpeedupOf(const v1::Result& result);

// Returns when compiling pays off: "1200 calls", "never", or "" if that is unknown.
std::string BreakEvenOf(const v1::Result& result);

// Rounds the interval outwards, so that the printed interval contains the measured interval.
std::string FormatSpeedup(const v1::Estimate& speedup);

// Formats a time to three significant digits, in µs, ms or s.
std::string FormatSeconds(double seconds);

// Returns text such as "12.3 GB/s" or "1.23 TFLOP/s".
std::string FormatRate(double per_second, bool flops);

// Returns text such as "92% of operators, 97% of time".
std::string FormatCoverage(const v1::Coverage& coverage);

// Returns the shape of the inputs, or "" for a whole sweep or a model's default shape.
std::string ShapeOf(const v1::Job& job);

// Returns 0 if the batch size is unknown.
uint32_t BatchSizeOf(const v1::Job& job);

}  // namespace tandem
