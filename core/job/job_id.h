#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tandem {

// A job's public id, written "BATCH-N".
struct JobId {
  std::string batch;
  // The job's position in its batch, counting from 1.
  uint32_t position = 0;

  static absl::StatusOr<JobId> Parse(std::string_view text);
  std::string ToString() const;

  auto operator<=>(const JobId&) const = default;
};

}  // namespace tandem
