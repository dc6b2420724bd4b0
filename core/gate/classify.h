#pragma once

#include "core/gate/evidence.h"

namespace tandem {

// A finding for each thing that is amiss with a job, case by case.
Judgement ClassifyJob(const JobEvidence& dossier, const GateContext& charge);

// Puts the findings in order, and sets the outcome from theirs.
void Conclude(v1::GateReport& report);

}  // namespace tandem
