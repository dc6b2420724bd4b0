#pragma once

#include "tandem/v1/job.pb.h"

namespace tandem {

// For a job that has not run, a dtype or a device that is still open matches only "" and "*".
bool Matches(const v1::Override::Match& match, const v1::Job& job);

// The model of the device that it ran on, or else its kind, or else what it asked for.
std::string DeviceOf(const v1::Job& job);

}  // namespace tandem
