// Helpers for the fuzz targets. Each target defines libFuzzer's entry point, and aborts if a
// property does not hold.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/strings/str_replace.h"
#include "core/text/text.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace tandem {

// This text separates the parts of an input that stands for several files.
inline constexpr std::string_view kBetweenParts = "\n--\n";

inline std::string_view TextOf(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Checks that an error blames the input, and that its message is safe for a terminal and for JSON.
inline void CheckRefusal(const absl::Status& status) {
  CHECK(absl::IsInvalidArgument(status)) << status;
  CHECK(Printable(status.message()) == status.message()) << status;
}

// Protobuf refuses a message with text that is not UTF-8.
template <typename Message>
void CheckCanBeSent(const Message& message) {
  CHECK(Message().ParseFromString(message.SerializeAsString()));
}

// Returns `text` with a byte-order mark and CRLF, or nullopt unless `text` is UTF-8 with neither.
inline std::optional<std::string> AsWindowsSaves(std::string_view text) {
  const std::string mark = "\ufeff";
  if (text.find_first_of(std::string_view("\r\0", 2)) != std::string_view::npos ||
      text.starts_with(mark) || !IsValidUtf8(text)) {
    return std::nullopt;
  }
  return mark + absl::StrReplaceAll(text, {{"\n", "\r\n"}});
}

}  // namespace tandem
