#include "core/history/metrics.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "core/batch/vocabulary.h"
#include "core/formats/format.h"
#include "core/job/fallback.h"

namespace tandem {
namespace {

void CopyTimes(const v1::Result& result, v1::Record& record) {
  if (result.has_speedup() && !FellBack(result)) {
    record.set_speedup(result.speedup().value());
    if (result.speedup().has_low()) record.set_speedup_low(result.speedup().low());
    if (result.speedup().has_high()) record.set_speedup_high(result.speedup().high());
  }
  if (result.has_latency_ms()) record.set_latency_ms(result.latency_ms().median());
  if (result.has_baseline_latency_ms()) {
    record.set_baseline_latency_ms(result.baseline_latency_ms().median());
  }
}

}  // namespace

void AddMetric(std::string_view name, uint64_t value, v1::Record& record) {
  v1::Metric& metric = *record.add_metrics();
  metric.set_name(name);
  metric.set_value(static_cast<double>(value));
}

bool HasFlagMetric(const v1::Record& record, std::string_view metric) {
  return std::ranges::any_of(record.metrics(), [&](const v1::Metric& one) {
    return one.name() == metric && one.value() > 0;
  });
}

void CopyResultToRecord(const v1::Result& result, v1::Record& record) {
  record.set_status(result.status());
  record.set_verdict(result.accuracy().verdict());
  record.set_error_kind(result.error().kind());
  record.set_error_message(result.error().message());
  if (result.status() == v1::JOB_STATUS_OK) CopyTimes(result, record);
  if (result.has_compile_seconds()) record.set_compile_seconds(result.compile_seconds());
  if (result.has_peak_memory_bytes()) record.set_peak_memory_bytes(result.peak_memory_bytes());
  if (result.has_baseline_peak_memory_bytes()) {
    record.set_baseline_peak_memory_bytes(result.baseline_peak_memory_bytes());
  }
  if (result.has_graphs()) record.set_graphs(result.graphs());
  if (result.has_graph_breaks()) record.set_graph_breaks(result.graph_breaks());
  if (result.has_recompiles()) record.set_recompiles(result.recompiles());
  const v1::Instructions& counts = result.instructions();
  if (counts.has_compile()) AddMetric(kCompileInstructionCount, counts.compile().steady(), record);
  if (counts.has_call()) AddMetric(kInstructionCount, counts.call().steady(), record);
  if (FellBack(result)) {
    AddMetric(kRanEager, 1, record);
  } else if (HasWarning(result, kPartlyCompiled)) {
    AddMetric(kPartlyCompiled, 1, record);
  }
}

bool IsTrusted(const v1::Record& record) {
  return record.status() == v1::JOB_STATUS_OK && record.verdict() != v1::VERDICT_FAIL &&
         record.verdict() != v1::VERDICT_UNVERIFIABLE;
}

void ForEachMetric(const v1::Record& record, std::string_view method,
                   absl::FunctionRef<void(std::string_view metric, double value)> visit) {
  const auto offer = [&](std::string_view metric, bool present, auto value) {
    const auto number = static_cast<double>(value);
    if (present && std::isfinite(number)) visit(metric, number);
  };
  offer(kSpeedup, record.has_speedup(), record.speedup());
  offer(kLatency, record.has_latency_ms(), record.latency_ms());
  if (record.has_baseline_latency_ms()) {
    offer(kBaselineLatency, true, record.baseline_latency_ms());
  } else {
    offer(kBaselineLatency, record.has_speedup() && record.has_latency_ms(),
          record.speedup() * record.latency_ms());
  }
  offer(kCompileSeconds, record.has_compile_seconds(), record.compile_seconds());
  offer(kPeakMemory, record.has_peak_memory_bytes(), record.peak_memory_bytes());
  offer(kGraphBreaks, record.has_graph_breaks(), record.graph_breaks());
  offer(kRecompiles, record.has_recompiles(), record.recompiles());
  for (const v1::Metric& metric : record.metrics()) {
    offer(metric.name(),
          method == kSeriesMethod || metric.name() == kRanEager ||
              metric.name().ends_with(kInstructionCount),
          metric.value());
  }
}

std::optional<bool> HigherIsBetter(std::string_view metric) {
  if (metric == kSpeedup) return true;
  for (const std::string_view cost : {kLatency, kBaselineLatency, kCompileSeconds, kPeakMemory,
                                      kGraphBreaks, kRecompiles, kInstructionCount, kRanEager}) {
    if (metric.ends_with(cost)) return false;
  }
  return std::nullopt;
}

std::vector<double> Logarithms(const std::vector<double>& values) {
  std::vector<double> logarithms;
  for (const double value : values) {
    if (value > 0) logarithms.push_back(std::log(value));
  }
  return logarithms;
}

std::optional<double> PercentChange(double before, double after) {
  if (before == after) return 0;
  if (before == 0) return std::nullopt;
  return 100 * (after - before) / std::abs(before);
}

std::string FormatPercent(double percent) {
  return std::abs(percent) < 1e5 ? absl::StrFormat("%+.1f%%", percent)
                                 : absl::StrFormat("%+.2g%%", percent);
}

bool BaselineExplains(double speedup_ratio, double baseline_ratio) {
  return std::log(baseline_ratio) / std::log(speedup_ratio) > 0.5;
}

}  // namespace tandem
