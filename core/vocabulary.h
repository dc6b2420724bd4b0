// The words that batches, reports and the database use.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/v1/result.pb.h"

namespace tandem {

inline constexpr std::string_view kDefaultProject = "default";
inline constexpr std::string_view kDefaultEnvironment = "default";
inline constexpr std::string_view kCpu = "cpu";

// The proper spelling of a word as people type it ("BF16" is bfloat16), or an error that names the
// nearest one.
absl::StatusOr<std::string> ParseDtype(std::string_view word);
absl::StatusOr<std::string> ParseMode(std::string_view word);
absl::StatusOr<std::string> ParseDevice(std::string_view word);

// JOB_STATUS_OK is "ok".
std::string Word(v1::JobStatus status);
std::string Word(v1::Verdict verdict);
std::string Word(v1::ErrorKind kind);

bool HasEnded(v1::JobStatus status);

// SKIPPED or FAILED.
v1::JobStatus StatusAfter(v1::ErrorKind kind);

// The result of a job that an error ended before its outputs were judged.
v1::Result ResultOfError(v1::ErrorKind kind, std::string_view message);

v1::Warning MakeWarning(std::string_view kind, std::string_view message);
bool HasWarning(const v1::Result& result, std::string_view kind);

}  // namespace tandem
