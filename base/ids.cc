#include "base/ids.h"

#include <string_view>

#include "absl/random/random.h"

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

}  // namespace tandem
