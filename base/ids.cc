#include "base/ids.h"

#include <openssl/sha.h>

#include <array>
#include <fstream>
#include <string_view>

#include "absl/random/random.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace tandem {

std::string RandomId(int length) {
  constexpr std::string_view kAlphabet = "abcdefghjkmnpqrstvwxyz0123456789";
  constexpr size_t kLetters = 22;
  absl::BitGen random;
  std::string id;
  for (int i = 0; i < length; ++i) {
    id += kAlphabet[absl::Uniform<size_t>(random, 0, i == 0 ? kLetters : kAlphabet.size())];
  }
  return id;
}

std::string Digest(const std::vector<std::string>& parts) {
  std::string joined;
  for (const std::string& part : parts) absl::StrAppend(&joined, part.size(), ":", part);
  std::array<unsigned char, SHA256_DIGEST_LENGTH> sum{};
  SHA256(reinterpret_cast<const unsigned char*>(joined.data()), joined.size(), sum.data());
  return absl::BytesToHexString({reinterpret_cast<const char*>(sum.data()), sum.size() / 2});
}

absl::StatusOr<std::string> DigestOfFile(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string digest;
  std::string piece(size_t{1} << 20, '\0');
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0) {
    digest = Digest({digest, piece.substr(0, file.gcount())});
  }
  if (!file.eof()) return absl::UnavailableError(absl::StrCat("cannot read ", path.string()));
  return digest;
}

}  // namespace tandem
