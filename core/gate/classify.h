// The entry point of the gate's rules: turns the evidence about a job into findings.

#pragma once

#include "core/gate/evidence.h"

namespace tandem {

// Returns a finding for each problem of each of the job's cases.
Classification ClassifyJob(const JobEvidence& evidence, const GateContext& context);

// Sorts the findings, worst first, and gives the report the outcome of the worst.
void SetOutcome(v1::GateReport& report);

}  // namespace tandem
