// All that is known about why a job came out as it did, for people.

#pragma once

#include <string>

#include "tandem/v1/job.pb.h"

namespace tandem {

std::string Explain(const v1::Job& job);

// Of a job that was run to localize.
std::string ExplainLocalization(const v1::Job& job);

}  // namespace tandem
