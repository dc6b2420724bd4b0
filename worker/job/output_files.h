#pragma once

#include <cstdint>
#include <filesystem>

#include "absl/status/statusor.h"
#include "core/accuracy/accuracy.h"

namespace tandem {

// How large each outputs file may be in a job that has this fixture.
uint64_t MostOutputBytes(const std::filesystem::path& fixture);

// Outputs that a subject wrote to `file`. They stay readable after the file is removed.
absl::StatusOr<Outputs> OpenOutputs(const std::filesystem::path& file,
                                    const google::protobuf::RepeatedPtrField<v1::Output>& leaves);

}  // namespace tandem
