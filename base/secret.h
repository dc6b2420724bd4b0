#pragma once

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace tandem {

// A new token, of 256 random bits.
absl::StatusOr<std::string> DrawSecret();

// SHA-256 in hexadecimal. A secret is too long to guess, so it needs no salt or slow hash.
std::string HashOfSecret(std::string_view secret);

// Without the white space and byte-order mark that a file or a variable may put around it.
absl::StatusOr<std::string> ParseSecret(std::string_view text);

}  // namespace tandem
