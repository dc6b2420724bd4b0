#pragma once

#include <cstddef>

#include "tandem/v1/worker.pb.h"

namespace tandem {

// Makes the end of an attempt fit in one message. Its artifacts go first, and then its raw samples,
// each with a warning. If that is not enough, the job fails and says why.
void FitInto(size_t max_bytes, v1::FinishAttemptRequest& finished);

}  // namespace tandem
