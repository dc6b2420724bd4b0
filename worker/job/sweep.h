#pragma once

#include "absl/status/status.h"
#include "worker/job/measurement.h"

namespace tandem {

// Measures every shape of an operator or kernel, reusing subjects from shape to shape. A failed
// shape does not stop the others. Adds each shape's case to `summary`, and returns the first
// failure.
absl::Status RunSweep(const CaseContext& context, v1::Result& summary);

}  // namespace tandem
