#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tandem {

// Written "BATCH-N".
struct JobId {
  std::string batch;
  // The job's place in its batch, from 1.
  uint32_t position = 0;

  static absl::StatusOr<JobId> Parse(std::string_view text);
  std::string ToString() const;

  auto operator<=>(const JobId&) const = default;
};

}  // namespace tandem
