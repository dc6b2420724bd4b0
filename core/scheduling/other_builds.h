// Derives jobs that run at other commits, for follow-ups and bisections.

#pragma once

#include <string>
#include <string_view>

#include "tandem/v1/job.pb.h"

namespace tandem {

// Values of JobSpec.purpose.
inline constexpr std::string_view kConfirmation = "confirmation";
inline constexpr std::string_view kBisection = "bisection";

// Returns the same job at another commit. A baseline that has its own commit keeps that commit. If
// `commit` has no tree, a worker must build it, and the job keeps its own files.
v1::JobSpec InBuildOf(v1::JobSpec job, const v1::Commit& commit, std::string_view purpose);

// Returns a paired run of the candidate at two commits. A speedup below 1 means `head` is slower.
v1::JobSpec HeadToHead(v1::JobSpec job, const v1::Commit& base, const v1::Commit& head,
                       std::string_view purpose);

}  // namespace tandem
