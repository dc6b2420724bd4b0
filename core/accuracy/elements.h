// Decodes the elements of tensors from the files that subjects write.

#pragma once

#include <cstddef>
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

}  // namespace tandem
