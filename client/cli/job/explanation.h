// Explains in text why a job came out as it did, for `tandem explain` and `tandem show`.

#pragma once

#include <string>

#include "tandem/v1/job.pb.h"

namespace tandem {

std::string Explain(const v1::Job& job);

// Explains the result of a job that ran with `localize`.
std::string ExplainLocalization(const v1::Job& job);

}  // namespace tandem
