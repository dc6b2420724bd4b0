#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tandem {

// In zlib's format.
absl::StatusOr<std::string> Compress(std::string_view bytes);

enum class GzipFor { kSpeed, kSize };

// In gzip's format, as HTTP has it.
absl::StatusOr<std::string> Gzip(std::string_view bytes, GzipFor aim);

// Fails unless that gives exactly `size` bytes.
absl::StatusOr<std::string> Decompress(std::string_view compressed, size_t size);

}  // namespace tandem
