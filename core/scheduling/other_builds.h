// A job as it runs in the builds of other commits, to settle a question about it.

#pragma once

#include <string>
#include <string_view>

#include "tandem/v1/job.pb.h"

namespace tandem {

// Values of JobSpec.purpose.
inline constexpr std::string_view kConfirmation = "confirmation";
inline constexpr std::string_view kBisection = "bisection";

// The same job at another commit. A baseline that has a commit of its own keeps it. A commit that
// has no tree must be built, and runs the job's own files.
v1::JobSpec InBuildOf(v1::JobSpec job, const v1::Commit& commit, std::string_view purpose);

// Its candidate at two commits, in turns. A speedup below 1 means that `head` is the slower.
v1::JobSpec HeadToHead(v1::JobSpec job, const v1::Commit& base, const v1::Commit& head,
                       std::string_view purpose);

}  // namespace tandem
