#include "server/store/history/metric_columns.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/history/metrics.h"
#include "nlohmann/json.hpp"

namespace tandem::store {
namespace {

constexpr auto kMetricsWithColumn = std::to_array<std::string_view>(
    {"speedup", "speedup_low", "speedup_high", "latency_ms", "baseline_latency_ms",
     "compile_seconds", "peak_memory_bytes", "graph_breaks"});

bool HasColumn(const MetricDefinition& metric) {
  return std::ranges::find(kMetricsWithColumn, metric.name) != kMetricsWithColumn.end();
}

bool IsInJsonColumn(const MetricDefinition& metric) {
  return metric.is_tracked() && !metric.result_path.empty() && !HasColumn(metric);
}

// Returns the metrics of SelectMetrics. The first are kMetricsWithColumn, in that order.
const std::vector<const MetricDefinition*>& SelectedMetrics() {
  static const auto* const kSelected = [] {
    auto* selected = new std::vector<const MetricDefinition*>;
    for (const std::string_view name : kMetricsWithColumn) selected->push_back(FindMetric(name));
    for (const MetricDefinition& metric : AllMetrics()) {
      if (IsInJsonColumn(metric) && !metric.name.ends_with(kInstructionCount)) {
        selected->push_back(&metric);
      }
    }
    return selected;
  }();
  return *kSelected;
}

template <typename Source>
void AppendParams(const Source& source, const nlohmann::json& others, std::string& json,
                  std::vector<Param>& params) {
  for (size_t i = 0; i < kMetricsWithColumn.size(); ++i) {
    const std::optional<double> value = SelectedMetrics()[i]->Get(source);
    params.push_back(Param::NullUnless(value.has_value(), value.value_or(0)));
  }
  if (!others.is_null()) json = others.dump();
  params.push_back(Param::NullUnless(!others.is_null(), json));
}

}  // namespace

std::string MetricColumns() { return absl::StrJoin(kMetricsWithColumn, ", ") + ", metrics"; }

std::string Placeholders(size_t count) {
  return absl::StrJoin(std::vector<std::string_view>(count, "?"), ",");
}

void AppendMetricParams(const v1::Result& result, std::string& json, std::vector<Param>& params) {
  nlohmann::json others;
  for (const MetricDefinition& metric : AllMetrics()) {
    const std::optional<double> value = metric.Get(result);
    if (!value || !IsInJsonColumn(metric)) continue;
    const bool is_count = metric.unit == v1::METRIC_UNIT_COUNT;
    others[metric.name] = is_count ? nlohmann::json(std::llround(*value)) : nlohmann::json(*value);
  }
  AppendParams(result, others, json, params);
}

void AppendMetricParams(const v1::Record& record, std::string& json, std::vector<Param>& params) {
  nlohmann::json others;
  for (const v1::Metric& entry : record.metrics()) others[entry.name()] = entry.value();
  AppendParams(record, others, json, params);
}

const std::string& SelectMetrics() {
  static const auto* const kSql = new std::string(
      absl::StrJoin(SelectedMetrics(), ", ", [](std::string* sql, const MetricDefinition* metric) {
        if (HasColumn(*metric)) return absl::StrAppend(sql, "r.", metric->name);
        // An imported row's JSON can be long, and its Record is read instead.
        absl::StrAppend(sql, "iif(r.job_id IS NULL, NULL, r.metrics ->> '$.", metric->name, "')");
      }));
  return *kSql;
}

void ReadMetrics(const Row& row, int first, v1::Record& record) {
  record.Clear();
  int column = first;
  for (const MetricDefinition* metric : SelectedMetrics()) {
    if (!row.IsNull(column)) metric->Set(row.Real(column), record);
    ++column;
  }
}

}  // namespace tandem::store
