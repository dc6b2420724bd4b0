// The words for history's enums, as in core/vocabulary.h.

#pragma once

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "tandem/v1/history.pb.h"

namespace tandem {

inline std::string Word(v1::Outcome outcome) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Outcome_Name(outcome), "OUTCOME_"));
}

inline std::string Word(v1::AlertState state) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::AlertState_Name(state), "ALERT_STATE_"));
}

}  // namespace tandem
