#pragma once

#include "core/triage/dossier.h"

namespace tandem {

// A finding for each thing that is amiss with a job, case by case.
Judgement Triage(const Dossier& dossier, const Charge& charge);

// Puts the findings in order, and sets the outcome from theirs.
void Conclude(v1::GateReport& report);

}  // namespace tandem
