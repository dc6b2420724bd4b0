#pragma once

#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/generated_enum_reflection.h"

namespace tandem {

// GATE_OUTCOME_BLOCKED is "blocked". Empty for a value that only a later version knows.
template <typename Enum>
  requires google::protobuf::is_proto_enum<Enum>::value
std::string Word(Enum value) {
  const google::protobuf::EnumDescriptor& type = *google::protobuf::GetEnumDescriptor<Enum>();
  const google::protobuf::EnumValueDescriptor* known = type.FindValueByNumber(value);
  if (known == nullptr) return "";
  // `buf lint` sees to it that the first value is the others' prefix and this word.
  const std::string_view prefix = absl::StripSuffix(type.value(0)->name(), "UNSPECIFIED");
  return absl::AsciiStrToLower(absl::StripPrefix(known->name(), prefix));
}

}  // namespace tandem
