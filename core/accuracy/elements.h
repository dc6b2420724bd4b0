// The formats in which subjects write tensors to files: the types of elements, and sketches.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"

namespace tandem {

struct ElementType {
  std::string_view name;
  // The size of one number. A complex element is two numbers.
  size_t bytes;
  size_t numbers_per_element;
  bool floating;
  // Fills `numbers` by decoding that many numbers from `raw`.
  void (*decode)(const char* raw, std::span<double> numbers);
};

// Looks up a dtype by PyTorch's name for it, without "torch.".
absl::StatusOr<ElementType> FindElementType(std::string_view name);

// The format of a sketch, which a subject writes in place of a large output's elements. The
// elements, in row-major order, form Output.sketch_values blocks of equal size. After the header:
//
// - Floats: each block's sum with fixed random signs, divided by the square root of the block size.
//   The sums thus have the elements' RMS, and their errors have the elements' RMS error. The sums
//   omit infinities and masks. They are float64 for a tensor of doubles, and otherwise float32.
// - If `has_masks`: each block's sum of its masks' magnitudes, weighted by 1 or 2 and scaled alike.
// - Integers, instead: each block's sum of a hash of each element and its index, as float64.
//   A hash is from -0.5 to 0.5, and the hash of zero is zero.
struct SketchHeader {
  // A digest of the places and signs of the infinities.
  uint64_t infinities = 0;
  uint64_t has_masks = 0;
  // If the call repeats a timed call, the elements that the timed call sampled. Otherwise zeros.
  std::array<double, 16> samples = {};
};

}  // namespace tandem
