// A result's figures by name, whether tandem measured it or it was imported.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tandem/v1/record.pb.h"

namespace tandem {

// Where nothing shows the noise, a move of more than this counts, as on the PyTorch dashboard.
inline constexpr double kThresholdPercent = 5;

inline constexpr std::string_view kSpeedup = "speedup";
inline constexpr std::string_view kLatency = "latency_ms";
inline constexpr std::string_view kBaselineLatency = "baseline_latency_ms";
inline constexpr std::string_view kCompileSeconds = "compile_seconds";
inline constexpr std::string_view kPeakMemory = "peak_memory_bytes";
inline constexpr std::string_view kGraphBreaks = "graph_breaks";
inline constexpr std::string_view kRecompiles = "recompiles";
inline constexpr std::string_view kInstructionCount = "instruction_count";
inline constexpr std::string_view kCompileInstructionCount = "compile_time_instruction_count";

void AddMetric(std::string_view name, uint64_t value, v1::Record& record);

// Whether the record has this metric with a value above 0.
bool HasFlagMetric(const v1::Record& record, std::string_view metric);

// Sets the record's status, verdict, error and figures. A job that fell back to eager gets the
// metric kRanEager and no speedup.
void CopyResultToRecord(const v1::Result& result, v1::Record& record);

// Whether its figures may enter an aggregate.
bool IsTrusted(const v1::Record& record);

// Visits the finite figures that history follows for a record of this method. A baseline's latency
// that only follows from the speedup is among them.
void ForEachMetric(const v1::Record& record, std::string_view method,
                   absl::FunctionRef<void(std::string_view metric, double value)> visit);

// Absent for a metric that tandem does not know.
std::optional<bool> HigherIsBetter(std::string_view metric);

// Of those that are positive.
std::vector<double> Logarithms(const std::vector<double>& values);

// Absent for a change from 0.
std::optional<double> PercentChange(double before, double after);

// "+9.2%".
std::string FormatPercent(double percent);

// Given the ratios of after to before: whether the baseline accounts for most of a speedup's move.
bool BaselineExplains(double speedup_ratio, double baseline_ratio);

}  // namespace tandem
