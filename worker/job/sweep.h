#pragma once

#include "absl/status/status.h"
#include "worker/job/measurement.h"

namespace tandem {

// Measures every shape of an operator or kernel, and adds each case to `summary`. Subjects are
// reused between shapes. A failed shape does not stop the others; the first failure is returned.
absl::Status RunSweep(const CaseContext& context, v1::Result& summary);

}  // namespace tandem
