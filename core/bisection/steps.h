// From probes to jobs, and from finished jobs to steps.

#pragma once

#include <string>

#include "core/bisection/decision.h"
#include "tandem/v1/job.pb.h"

namespace tandem::bisection {

// A stored job's spec, held to the kind of device, the size and the case that it had.
v1::JobSpec SpecToRepeat(const v1::Job& job);

// Unspecified for a job that has not failed, or not by its own fault.
v1::Symptom SymptomOf(const v1::Job& job);
v1::Symptom SymptomOf(v1::StepOutcome outcome);

// `owner` is the search's id.
v1::JobSpec JobFor(const v1::BisectionPlan& plan, const Probe& probe, const std::string& owner);

// It lacks its job's id.
v1::BisectionStep PendingStep(const v1::BisectionPlan& plan, const Probe& probe);

// The job must have ended.
void RecordOutcome(const v1::Job& job, v1::BisectionStep& step);

}  // namespace tandem::bisection
