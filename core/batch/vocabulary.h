// The words that batches, reports and the database use.

#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

inline constexpr std::string_view kDefaultProject = "default";
inline constexpr std::string_view kDefaultEnvironment = "default";
inline constexpr std::string_view kCpu = "cpu";
// The owner of the jobs that tandem.compare gives to the worker that it keeps between calls.
inline constexpr std::string_view kSessionOwner = "session";
// The kind of warning for two commits whose outputs cannot be compared.
inline constexpr std::string_view kModelChanged = "model_changed";

struct DeviceModel {
  std::string_view model;
  std::string_view kind;
};
inline constexpr std::array<DeviceModel, 3> kDeviceModels = {
    {{"h100", "cuda"}, {"mi300", "rocm"}, {"pvc", "xpu"}}};

inline constexpr std::string_view kAccuracy = "accuracy";
inline constexpr std::string_view kPerformance = "performance";
inline constexpr std::string_view kBreakdown = "breakdown";
inline constexpr std::string_view kCompileTime = "compile_time";
inline constexpr std::string_view kCoverage = "coverage";
inline constexpr std::string_view kInstructions = "instructions";

using WordList = std::span<const std::string_view>;
inline constexpr auto kDtypeWords =
    std::to_array<std::string_view>({"float32", "bfloat16", "float16", "amp"});
inline constexpr auto kModeWords =
    std::to_array<std::string_view>({"inference", "training", "generation"});
inline constexpr auto kDeviceWords =
    std::to_array<std::string_view>({"cpu", "cuda", "rocm", "xpu", "h100", "mi300", "pvc"});
inline constexpr std::array kMeasureWords = {kAccuracy,    kPerformance, kBreakdown,
                                             kCompileTime, kCoverage,    kInstructions};

// Another spelling that a user may type for a word.
struct WordAlias {
  std::string_view alias;
  std::string_view word;
};
inline constexpr auto kDtypeAliases = std::to_array<WordAlias>({{"fp32", "float32"},
                                                                {"float", "float32"},
                                                                {"bf16", "bfloat16"},
                                                                {"fp16", "float16"},
                                                                {"half", "float16"}});
inline constexpr auto kModeAliases =
    std::to_array<WordAlias>({{"eval", "inference"}, {"train", "training"}});

// Each returns the standard spelling of a typed word ("BF16" is bfloat16), or an error that
// suggests the nearest word.
absl::StatusOr<std::string> ParseDtype(std::string_view word);
absl::StatusOr<std::string> ParseMode(std::string_view word);
absl::StatusOr<std::string> ParseDevice(std::string_view word);
absl::StatusOr<std::string> ParseMeasure(std::string_view word);
absl::StatusOr<std::string> ParseLastStage(std::string_view word);
// Accepts sizes such as "64x128", and the shape sets "short" and "long".
absl::StatusOr<std::string> ParseShape(std::string_view word);

// Says whether the job takes this measure. The default measures are accuracy and performance.
bool Measures(const v1::JobSpec& job, std::string_view measure);

// Says whether the job's sides are two Python callables, which tandem.compare has sent.
bool ComparesCallables(const v1::JobSpec& job);

// Says whether the model runs many shapes in one job: an operator, a kernel, or two callables
// with a list of shapes.
bool IsSweep(std::string_view model);
inline bool IsSweep(const v1::JobSpec& job) { return IsSweep(job.model()); }
bool IsShapeSet(std::string_view shape);

inline bool IsNative(const v1::Backend& backend) {
  return backend.backend().starts_with("libtorch_");
}

// Returns a Python package's name as PackageList spells it: lower case, with underscores.
std::string PackageKey(std::string_view name);

// Each returns the word that reports use for a value: JOB_STATUS_OK is "ok".
std::string Word(v1::JobStatus status);
std::string Word(v1::Verdict verdict);
std::string Word(v1::ErrorKind kind);

bool HasEnded(v1::JobStatus status);

// Returns the status of a job that this kind of error ended: SKIPPED or FAILED.
v1::JobStatus StatusAfter(v1::ErrorKind kind);

// Returns the result of a job that an error ended before its outputs were checked.
v1::Result ResultOfError(v1::ErrorKind kind, std::string_view message);

v1::Warning MakeWarning(std::string_view kind, std::string_view message);
bool HasWarning(const v1::Result& result, std::string_view kind);

}  // namespace tandem
