// Which overrides apply to a job, and what they do to it.

#pragma once

#include <string>
#include <vector>

#include "tandem/v1/job.pb.h"

namespace tandem {

// As far as is known: a queued job's device, and perhaps its dtype, are open.
bool MayApply(const v1::Override::Match& match, const v1::JobSpec& job);

// The rest of the match, once there is a device. An empty `dtype` is the device's default.
bool AppliesOn(const std::string& device_glob, const std::string& dtype_glob,
               const std::string& dtype, const v1::Device& device);

std::string DefaultDtype(const v1::Device& device);

// Adds to the job's `keep_dtype`, which stays sorted and has no repeats.
void AddKeptInputs(const google::protobuf::RepeatedPtrField<std::string>& inputs, v1::JobSpec& job);

void Apply(const v1::Override& override, v1::JobSpec& job);

// Applies those that will apply on any device, to show what a queued job will be.
v1::JobSpec WithCertainOverrides(v1::JobSpec job);

// A warning for each of the batch's overrides that no job may take, or, of jobs that are settled,
// took. Those of one shared file make one warning.
std::vector<v1::Warning> UnusedOverrides(const v1::BatchSpec& batch,
                                         const std::vector<v1::JobSpec>& jobs);

}  // namespace tandem
