// The table of metrics, which drives storage, exports, comparisons, alerts and the dashboard.
// CONTRIBUTING.md says how to add a metric.

#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "google/protobuf/descriptor.h"
#include "tandem/v1/record.pb.h"

namespace tandem {

// Without a measure of the noise, a move of more than this counts, as on the PyTorch dashboard.
inline constexpr double kThresholdPercent = 5;

// These metrics have rules of their own. Other metrics need no constant.
inline constexpr std::string_view kSpeedup = "speedup";
inline constexpr std::string_view kLatency = "latency_ms";
inline constexpr std::string_view kBaselineLatency = "baseline_latency_ms";
inline constexpr std::string_view kCompileSeconds = "compile_seconds";
inline constexpr std::string_view kInstructionCount = "instruction_count";
inline constexpr std::string_view kCompileInstructionCount = "compile_time_instruction_count";

// One row of the table.
struct MetricDefinition {
  // A metric with no direction is stored and exported, but is never compared or plotted.
  enum class Better { kHigher, kLower, kNeither };

  std::string_view name;
  std::string_view label;
  v1::MetricUnit unit;
  Better better;
  // The path of the metric's field in a Result, such as "speedup.value". Empty if there is none.
  std::string_view result_path;
  // A comparison points out a move of more than this.
  double notable_percent = kThresholdPercent;

  // AllMetrics fills in these two. Without a field of its name, a metric is in Record.metrics.
  const google::protobuf::FieldDescriptor* record_field = nullptr;
  std::vector<const google::protobuf::FieldDescriptor*> result_fields;

  bool is_tracked() const { return better != Better::kNeither; }

  std::optional<double> Get(const v1::Result& result) const;
  std::optional<double> Get(const v1::Record& record) const;
  void Set(double value, v1::Result& result) const;
  // The record must not have the metric yet.
  void Set(double value, v1::Record& record) const;
};

std::span<const MetricDefinition> AllMetrics();

// Returns null for a name that is not in the table.
const MetricDefinition* FindMetric(std::string_view name);

// Returns the tracked metrics, as the API describes them.
google::protobuf::RepeatedPtrField<v1::MetricInfo> DescribeMetrics();

// Returns the direction of any name, or nothing if it is unknown. An imported name that ends in the
// name of a cost, such as "decode_latency_ms", is a cost too.
std::optional<bool> HigherIsBetter(std::string_view name);

// Appends an entry to Record.metrics.
void AddMetric(std::string_view name, double value, v1::Record& record);

// Returns whether Record.metrics has this name with a value above 0.
bool HasFlagMetric(const v1::Record& record, std::string_view name);

// Sets the record's status, verdict, error and metrics. A job that fell back to eager gets the
// metric kRanEager and no speedup.
void CopyResultToRecord(const v1::Result& result, v1::Record& record);

// Returns whether the record's metrics may enter an aggregate.
bool IsTrusted(const v1::Record& record);

// Visits the finite metrics that history tracks for a record of this method. A missing baseline
// latency is derived from the speedup and the candidate's latency.
void ForEachMetric(const v1::Record& record, std::string_view method,
                   absl::FunctionRef<void(std::string_view name, double value)> visit);

// Returns the logarithms of the positive values.
std::vector<double> Logarithms(const std::vector<double>& values);

// Returns nothing for a change from 0.
std::optional<double> PercentChange(double before, double after);

// Formats a change as "+9.2%".
std::string FormatPercent(double percent);

// Returns whether the baseline accounts for most of a speedup's move. Ratios are after over before.
bool BaselineExplains(double speedup_ratio, double baseline_ratio);

}  // namespace tandem
