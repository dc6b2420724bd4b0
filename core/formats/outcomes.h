// The words in which PyTorch's harness says how a run ended.

#pragma once

#include <string>
#include <string_view>

#include "tandem/v1/record.pb.h"

namespace tandem {

// Sets status, verdict, error and outcome. False if the harness has no such word.
bool SetOutcome(std::string_view word, v1::Record& record);

// The word for a record, whoever measured it.
std::string OutcomeOf(const v1::Record& record);

}  // namespace tandem
