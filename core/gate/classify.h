#pragma once

#include "core/gate/evidence.h"

namespace tandem {

// A finding for each thing that is has_finding with a job, case by case.
Classification ClassifyJob(const JobEvidence& evidence, const GateContext& context);

// Puts the findings in order, and sets the outcome from theirs.
void SetOutcome(v1::GateReport& report);

}  // namespace tandem
