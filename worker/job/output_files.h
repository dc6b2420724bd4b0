// Opens the files in which subjects write a call's outputs, and limits their size.

#pragma once

#include <cstdint>
#include <filesystem>

#include "absl/status/statusor.h"
#include "core/accuracy/accuracy.h"

namespace tandem {

// Returns the size limit of each outputs file, in a job that has this fixture.
uint64_t MaxOutputBytes(const std::filesystem::path& fixture);

// Opens the outputs that a subject wrote to `file`. They stay readable after the file is removed.
absl::StatusOr<Outputs> OpenOutputs(const std::filesystem::path& file,
                                    const google::protobuf::RepeatedPtrField<v1::Output>& leaves);

}  // namespace tandem
