// Updates one of PyTorch's tables of expectations in place.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/expectations/observation.h"

namespace tandem::expectations {

// Changes cells and adds rows. A row stays unchanged if the jobs that it covers disagree.
absl::StatusOr<std::string> UpdateTable(std::string_view bytes, const std::string& file_name,
                                        std::span<const Observation> observations);

}  // namespace tandem::expectations
