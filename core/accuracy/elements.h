// The elements of tensors, as subjects write them to files.

#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"

namespace tandem {

struct ElementType {
  std::string_view name;
  // Of one number; a complex element is two.
  size_t bytes;
  size_t numbers_per_element;
  bool floating;
  // Fills `numbers` from as many in `raw`.
  void (*decode)(const char* raw, std::span<double> numbers);
};

// By PyTorch's name, without "torch.".
absl::StatusOr<ElementType> FindElementType(std::string_view name);

}  // namespace tandem
