// What a subject writes in place of the elements of a large output. In row-major order they form
// blocks of equal size, and Output.sketch_values is the number of blocks. After the header come:
//
// - for floats, each block's sum with fixed random signs, over the root of its size. So the sums
//   have the elements' RMS, and their errors the elements' RMS error. They leave out infinities and
//   masks. They are float64 for a tensor of doubles, and otherwise float32.
// - if `has_masks`, as many sums of the masks' sizes, with weights of 1 or 2, over the same root.
// - for integers, instead, each block's sum of a hash of each element and its place, as float64.
//   A hash is from -0.5 to 0.5, and that of zero is zero.

#pragma once

#include <array>
#include <cstdint>

namespace tandem {

struct SketchHeader {
  // A digest of the places and signs of the infinities.
  uint64_t infinities = 0;
  uint64_t has_masks = 0;
  // If the call repeats a timed one, the elements that were sampled in that. Otherwise zeros.
  std::array<double, 16> samples = {};
};

}  // namespace tandem
