// Describes a stored job: its title, its device, and the command that runs it again.

#pragma once

#include <string>

#include "tandem/v1/batch.pb.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// Says whether the match selects the job. An undecided dtype or device matches only "" and "*".
bool Matches(const v1::Override::Match& match, const v1::Job& job);

// Returns the model of the job's device, or else its kind, or else the device that was requested.
std::string DeviceOf(const v1::Job& job);

// Returns text such as "model timm/*, dtype float16".
std::string DescribeMatch(const v1::Override::Match& match);

}  // namespace tandem
