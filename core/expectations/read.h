// Reads a file of expectations. docs/gate.md has the formats.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/v1/expectation.pb.h"

namespace tandem {

// A name that ends in .csv or .tsv is one of PyTorch's tables, and any other is YAML or JSON.
// `file_name` is the path as reports are to show it. An error starts with "FILE:LINE: ".
absl::StatusOr<std::vector<v1::Expectation>> ReadExpectations(std::string_view text,
                                                              const std::string& file_name);

}  // namespace tandem
