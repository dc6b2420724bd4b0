#pragma once

#include "absl/status/status.h"
#include "worker/job/measurement.h"

namespace tandem {

// Measures every shape of an operator or kernel, in subjects that go from one shape to the next. A
// shape that fails does not stop the others. `summary` gets a case for each, and the outcome is
// that of the first that failed.
absl::Status RunSweep(const Bench& bench, v1::Result& summary);

}  // namespace tandem
