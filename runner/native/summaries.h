// Samples a timed call's outputs for the worker to compare, as summaries.py does.
#ifndef TANDEM_RUNNER_NATIVE_SUMMARIES_H_
#define TANDEM_RUNNER_NATIVE_SUMMARIES_H_

#include <cstdint>
#include <vector>

#include "runner/native/json.h"
#include "runner/native/outputs.h"

namespace tandem::native {

inline constexpr uint64_t kSampledElements = 16;

// Returns the sampling key of the call that comes `later` calls after the draw's first.
uint64_t KeyOf(const Json& draw, uint32_t later);

std::vector<double> SampledElements(at::Tensor tensor, uint64_t key);

// Returns a CallSummary. `key` picks the tensors and their elements.
Json Summarize(const std::vector<Output>& outputs, uint64_t key);

}  // namespace tandem::native

#endif  // TANDEM_RUNNER_NATIVE_SUMMARIES_H_
