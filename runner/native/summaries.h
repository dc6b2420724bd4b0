// Samples a timed call's outputs for the worker to compare, as summaries.py does.
#ifndef TANDEM_RUNNER_NATIVE_SUMMARIES_H_
#define TANDEM_RUNNER_NATIVE_SUMMARIES_H_

#include <cstdint>
#include <vector>

#include "runner/native/json.h"
#include "runner/native/outputs.h"

namespace tandem::native {

// Returns a CallSummary. `key` picks the tensors and their elements.
Json Summarize(const std::vector<Output>& outputs, uint64_t key);

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_SUMMARIES_H_
