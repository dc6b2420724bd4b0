#pragma once

#include <string>
#include <vector>

#include "tandem/v1/batch.pb.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// The jobs of a batch that has passed NormalizeBatch, in the order in which they run.
std::vector<v1::JobSpec> ExpandMatrix(const v1::BatchSpec& batch, const std::string& commit = "");

// How many that would be, without making them.
double CountJobs(const v1::BatchSpec& batch);

// Fills in all that was left open until the job's device was known, and applies its overrides.
v1::JobSpec SettleJob(v1::JobSpec job, const v1::Device& device);

// The default budget suits a person at a terminal. A step of a bisection or of an
// alert's confirmation gets a longer and more precise one in its place. What the batch chose is
// kept.
v1::JobSpec WithFollowUpBudget(v1::JobSpec job);

// A batch of this job alone, with the settings that it really had. If its candidate ran in a
// commit's build, the batch does so when it is submitted at that commit.
v1::BatchSpec BatchOf(const v1::Job& job);

}  // namespace tandem
