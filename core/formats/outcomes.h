// Translates the words with which PyTorch's harness says how a run ended, such as fail_accuracy.

#pragma once

#include <string>
#include <string_view>

#include "tandem/v1/record.pb.h"

namespace tandem {

// Sets the record's status, verdict, error and outcome. Returns false for an unknown word.
bool SetOutcome(std::string_view word, v1::Record& record);

// Returns the harness's word for a record, whether tandem or the harness measured the record.
std::string OutcomeOf(const v1::Record& record);

}  // namespace tandem
