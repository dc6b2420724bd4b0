// Formats enums, commits, times and commands for people to read.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/generated_enum_reflection.h"

namespace tandem {

// Returns "blocked" for GATE_OUTCOME_BLOCKED, or "" for a value that only a later version knows.
inline std::string Word(const google::protobuf::EnumDescriptor& type, int value) {
  const google::protobuf::EnumValueDescriptor* known = type.FindValueByNumber(value);
  if (known == nullptr) return "";
  // `buf lint` requires the first value to be named PREFIX_UNSPECIFIED.
  const std::string_view prefix = absl::StripSuffix(type.value(0)->name(), "UNSPECIFIED");
  return absl::AsciiStrToLower(absl::StripPrefix(known->name(), prefix));
}

template <typename Enum>
  requires google::protobuf::is_proto_enum<Enum>::value
std::string Word(Enum value) {
  return Word(*google::protobuf::GetEnumDescriptor<Enum>(), value);
}

// Returns the first ten digits of a git hash. Any other kind of id is returned whole.
std::string ShortCommit(const std::string& id);

// Formats microseconds since 1970 as "2026-03-01T14:05:09Z".
std::string FormatTimestamp(int64_t time);

// Formats microseconds since 1970 as "2026-03-01 14:05 UTC", for use in a sentence.
std::string FormatMinute(int64_t time);

// Quotes `text` unless a shell would already read the text as one literal word.
std::string ShellWord(std::string_view text);

// Joins `words` into a command line that a shell would split into the same words.
std::string ShellWords(const std::vector<std::string>& words);

}  // namespace tandem
