// Compresses and decompresses bytes with zlib.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tandem {

// Returns `bytes` in zlib's format.
absl::StatusOr<std::string> Compress(std::string_view bytes);

enum class GzipFor { kSpeed, kSize };

// Returns `bytes` in gzip's format, which HTTP uses.
absl::StatusOr<std::string> Gzip(std::string_view bytes, GzipFor goal);

// Reverses Compress. Fails unless the result has exactly `size` bytes.
absl::StatusOr<std::string> Decompress(std::string_view compressed, size_t size);

}  // namespace tandem
