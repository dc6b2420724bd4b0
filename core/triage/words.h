// The words for the gate's enums, as in core/vocabulary.h.

#pragma once

#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "tandem/v1/gate.pb.h"

namespace tandem {

inline std::string Word(v1::FindingClass kind) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::FindingClass_Name(kind), "FINDING_CLASS_"));
}

inline std::string Word(v1::GateOutcome outcome) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::GateOutcome_Name(outcome), "GATE_OUTCOME_"));
}

}  // namespace tandem
