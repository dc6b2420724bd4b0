#include "base/secret.h"

#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace tandem {
namespace {

using Bytes = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

std::string Hexadecimal(const Bytes& bytes) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

}  // namespace

absl::StatusOr<std::string> GenerateSecret() {
  Bytes bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) {
    return absl::InternalError("cannot get random numbers from the system");
  }
  // The prefix lets a scanner recognise a leaked token.
  return absl::StrCat("tandem_", Hexadecimal(bytes));
}

std::string HashOfSecret(std::string_view secret) {
  Bytes sum{};
  SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(), sum.data());
  return Hexadecimal(sum);
}

absl::StatusOr<std::string> ParseSecret(std::string_view text) {
  constexpr size_t kMinLength = 24;
  constexpr size_t kMaxLength = 512;
  const std::string_view secret =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  if (secret.size() < kMinLength || secret.size() > kMaxLength ||
      !std::ranges::all_of(secret, absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(absl::StrCat("a token is one word of ", kMinLength, " to ",
                                                   kMaxLength, " ASCII characters"));
  }
  return std::string(secret);
}

}  // namespace tandem
