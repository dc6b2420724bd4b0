#include "core/formats/row_builder.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "core/formats/format.h"
#include "core/formats/labels.h"
#include "core/formats/outcomes.h"
#include "core/formats/text_source.h"
#include "google/protobuf/descriptor.h"
#include "nlohmann/json.hpp"

namespace tandem {
namespace {

using Role = ColumnSpec::Role;
using ::google::protobuf::FieldDescriptor;

constexpr size_t kMaxLabelBytes = 1000;

absl::Status BadCell(std::string_view name, std::string_view cell, std::string_view cause) {
  size_t shown = std::min<size_t>(cell.size(), 60);
  while (shown < cell.size() && (cell[shown] & 0xc0) == 0x80) ++shown;
  return absl::InvalidArgumentError(absl::StrCat(
      name, " is '", cell.substr(0, shown), shown < cell.size() ? "...'" : "'", ", which ", cause));
}

// Divides where the scale is below 1, because multiplying by 0.001 adds a rounding error.
double Scaled(double value, double scale) {
  return scale < 1 ? value / std::round(1 / scale) : value * scale;
}

void SetFailed(std::string_view message, v1::Record& record) {
  record.set_status(v1::JOB_STATUS_FAILED);
  record.set_error_kind(v1::ERROR_KIND_EXCEPTION);
  record.set_error_message(message);
}

template <typename Entries>
absl::Status SortByName(Entries& entries) {
  const auto by_name = [](const auto* a, const auto* b) { return a->name() < b->name(); };
  std::sort(entries.pointer_begin(), entries.pointer_end(), by_name);
  for (int i = 1; i < entries.size(); ++i) {
    if (entries[i].name() != entries[i - 1].name()) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("'", entries[i].name(), "' appears twice in the row"));
  }
  return absl::OkStatus();
}

}  // namespace

RowBuilder::RowBuilder(v1::Record labels, FileConventions& conventions)
    : labels_(std::move(labels)), conventions_(conventions) {}

void RowBuilder::Start(std::string_view method) {
  record_.Clear();
  record_.set_method(method);
  bytes_ = 0;
  has_result_ = false;
  has_value_column_ = false;
  metric_name_.clear();
}

absl::Status RowBuilder::Add(const ColumnSpec& spec, std::string_view cell) {
  // A row that is merged from several JSON records can be far larger than any one of them.
  bytes_ += spec.name.size() + cell.size();
  if (bytes_ > kMaxRowBytes) return absl::InvalidArgumentError("the row is longer than 1 MiB");
  if (spec.role == Role::kMetricValue) {
    has_value_column_ = true;
    metric_value_ = cell;
  }
  if (cell.empty()) return absl::OkStatus();
  switch (spec.role) {
    case Role::kLabel:
      return SetLabel(spec, cell);
    case Role::kFigure:
    case Role::kMetric:
      return AddNumber(spec, cell);
    case Role::kCommitTime:
      return SetCommitTime(cell);
    case Role::kOutcome:
      return SetAccuracy(cell);
    case Role::kMetrics:
    case Role::kColumns:
      return AddObject(spec, cell);
    case Role::kBackward:
      if (!absl::EqualsIgnoreCase(cell, "true") && !absl::EqualsIgnoreCase(cell, "false")) {
        return BadCell(spec.name, cell, "is neither True nor False");
      }
      record_.set_mode(absl::EqualsIgnoreCase(cell, "true") ? "training" : "inference");
      break;
    case Role::kBatchSize:
      SetBatchSize(cell);
      break;
    case Role::kMetricName:
      metric_name_ = cell;
      break;
    case Role::kUnknown:
      Keep(spec.name, cell);
      break;
    case Role::kMetricValue:
      break;
  }
  return absl::OkStatus();
}

absl::StatusOr<double> RowBuilder::Number(const ColumnSpec& spec, std::string_view cell) {
  const bool ambiguous = IsAmbiguousNumber(cell);
  DecimalMark mark = ambiguous ? conventions_.decimal_mark() : DecimalMark::kUnknown;
  // Programs write points, so a point is a decimal one unless the file shows otherwise.
  if (mark == DecimalMark::kUnknown && absl::StrContains(cell, '.')) mark = DecimalMark::kPoint;
  if (const std::optional<double> value = ParseNumber(cell, mark)) return *value;
  return BadCell(spec.name, cell,
                 ambiguous ? "is ambiguous: the comma may mark decimals or thousands; say which "
                             "with --decimal-mark"
                           : "is not a number");
}

absl::Status RowBuilder::AddNumber(const ColumnSpec& spec, std::string_view cell) {
  if (IsMissing(cell)) return absl::OkStatus();
  const absl::StatusOr<double> value = Number(spec, cell);
  const bool harness = record_.method() == kPytorchPerformance;
  const bool headline = spec.name == "speedup" || spec.name == "abs_latency";
  if (!value.ok()) {
    // Older harnesses wrote the cause of a failure in place of the speedup.
    const bool cause = harness && headline && SetOutcome(cell, record_) &&
                       record_.status() == v1::JOB_STATUS_FAILED;
    has_result_ = true;
    return cause ? absl::OkStatus() : value.status();
  }
  if (!std::isfinite(*value)) {
    if (harness && headline) return SetFigure(spec, 0);
    const bool missing = std::isnan(*value) || record_.method().starts_with("pytorch-");
    return missing ? absl::OkStatus() : BadCell(spec.name, cell, "is not finite");
  }
  if (spec.role == Role::kFigure) {
    const absl::Status set = SetFigure(spec, Scaled(*value, spec.scale));
    return set.ok() ? set : BadCell(spec.name, cell, set.message());
  }
  has_result_ = true;
  v1::Metric& metric = *record_.add_metrics();
  metric.set_name(spec.name);
  metric.set_value(*value);
  return absl::OkStatus();
}

absl::Status RowBuilder::SetFigure(const ColumnSpec& spec, double value) {
  has_result_ = true;
  const FieldDescriptor* const field = spec.field;
  const auto* const reflection = v1::Record::GetReflection();
  // The harness's compile time is a difference of two times, and so may be negative.
  if (value < 0 && field->number() != v1::Record::kCompileSecondsFieldNumber) {
    return absl::InvalidArgumentError("is negative");
  }
  if (field->cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
    reflection->SetDouble(&record_, field, value);
  } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_UINT64) {
    if (value > 9e18) return absl::InvalidArgumentError("is too large");
    reflection->SetUInt64(&record_, field, static_cast<uint64_t>(std::llround(value)));
  } else {
    if (value > std::numeric_limits<uint32_t>::max())
      return absl::InvalidArgumentError("is too large");
    if (value != std::floor(value)) return absl::InvalidArgumentError("is not a whole number");
    reflection->SetUInt32(&record_, field, static_cast<uint32_t>(value));
  }
  return absl::OkStatus();
}

absl::Status RowBuilder::SetLabel(const ColumnSpec& spec, std::string_view cell) {
  const FieldDescriptor* const field = spec.field;
  if (field->cpp_type() != FieldDescriptor::CPPTYPE_ENUM) {
    if (absl::StrContains(cell, '\0')) return BadCell(spec.name, cell, "holds a null byte");
    if (cell.size() > kMaxLabelBytes && field->number() != v1::Record::kErrorMessageFieldNumber) {
      return BadCell(spec.name, cell, "is too long");
    }
    v1::Record::GetReflection()->SetString(&record_, field, std::string(cell));
    return absl::OkStatus();
  }
  const auto* const type = field->enum_type();
  const std::string_view unspecified = type->value(0)->name();
  const auto* const value = type->FindValueByName(
      absl::StrCat(unspecified.substr(0, unspecified.rfind('_') + 1), absl::AsciiStrToUpper(cell)));
  if (value == nullptr) return BadCell(spec.name, cell, "tandem does not know");
  v1::Record::GetReflection()->SetEnum(&record_, field, value);
  has_result_ = true;
  return absl::OkStatus();
}

absl::Status RowBuilder::SetCommitTime(std::string_view cell) {
  if (cell != last_date_) {
    absl::StatusOr<int64_t> time = ParseDate(cell);
    if (absl::IsFailedPrecondition(time.status()))
      time = ParseDate(cell, conventions_.date_order());
    if (!time.ok()) {
      const bool ambiguous = absl::IsFailedPrecondition(time.status());
      return absl::InvalidArgumentError(absl::StrCat("commit_time: ", time.status().message(),
                                                     ambiguous ? " or give --date-order" : ""));
    }
    last_date_ = cell;
    last_time_ = *time;
  }
  record_.set_commit_time(last_time_);
  return absl::OkStatus();
}

absl::Status RowBuilder::SetAccuracy(std::string_view cell) {
  has_result_ = true;
  if (SetOutcome(cell, record_)) return absl::OkStatus();
  if (ParseNumber(cell, DecimalMark::kPoint) != 0) {
    return BadCell("accuracy", cell, "is not a known outcome, such as pass or fail_accuracy");
  }
  SetFailed("the run left only zeros", record_);
  record_.set_verdict(v1::VERDICT_SKIPPED);
  return absl::OkStatus();
}

absl::Status RowBuilder::AddObject(const ColumnSpec& spec, std::string_view json) {
  const auto object = nlohmann::json::parse(json, nullptr, false);
  if (!object.is_object()) return BadCell(spec.name, json, "is not a JSON object");
  for (const auto& [name, value] : object.items()) {
    std::optional<double> number;
    if (value.is_number()) number = value.get<double>();
    if (value.is_string() && spec.role == Role::kMetrics) {
      number = ParseNumber(value.get<std::string>(), DecimalMark::kPoint);
    }
    if (spec.role == Role::kColumns && value.is_string()) {
      v1::Column& column = *record_.add_columns();
      column.set_name(name);
      column.set_value(value.get<std::string>());
    } else if (spec.role == Role::kMetrics && number && std::isfinite(*number)) {
      v1::Metric& metric = *record_.add_metrics();
      metric.set_name(name);
      metric.set_value(*number);
    } else {
      return BadCell(spec.name, json, "holds a value of the wrong type");
    }
  }
  return absl::OkStatus();
}

void RowBuilder::SetBatchSize(std::string_view cell) {
  // A batch size is a whole number, so both "1,024" and "1.024" mean 1024.
  const auto size =
      ParseNumber(cell, absl::StrContains(cell, ',') ? DecimalMark::kPoint : DecimalMark::kComma);
  if (size && *size >= 0 && *size <= std::numeric_limits<uint32_t>::max() &&
      *size == std::floor(*size)) {
    if (*size > 0) record_.set_batch_size(static_cast<uint32_t>(*size));
    return;
  }
  // Patched harnesses write shapes in this column, and each shape needs a series of its own.
  Keep("batch_size", cell);
  if (!IsMissing(cell) && cell.size() <= kMaxLabelBytes) record_.set_shape(cell);
}

void RowBuilder::Keep(std::string_view name, std::string_view cell) {
  v1::Column& column = *record_.add_columns();
  column.set_name(name);
  column.set_value(cell);
  if (!absl::StrContains(cell, ',') || !ParseNumber(cell, DecimalMark::kComma)) return;
  // Store a number with a decimal point, so that the file's locale does not change the record.
  const DecimalMark mark = conventions_.decimal_mark();
  if ((mark == DecimalMark::kUnknown ? MarkShownBy(cell) : mark) == DecimalMark::kComma) {
    absl::StrReplaceAll({{".", ""}, {",", "."}}, column.mutable_value());
  }
}

// Removes the zeros that the harness writes for figures that it did not measure.
void RowBuilder::DropPlaceholders() {
  const bool all_zero =
      record_.compile_seconds() == 0 && record_.graphs() == 0 && record_.graph_breaks() == 0 &&
      std::ranges::all_of(record_.metrics(), [](const v1::Metric& m) { return m.value() == 0; });
  const bool compared =
      record_.verdict() == v1::VERDICT_PASS || record_.verdict() == v1::VERDICT_FAIL;
  const bool padded = record_.status() != v1::JOB_STATUS_OK || record_.has_compile_seconds() ||
                      record_.verdict() == v1::VERDICT_SKIPPED;
  if (all_zero && !compared && padded) {
    record_.clear_graphs();
    record_.clear_graph_breaks();
    record_.clear_recompiles();
    record_.clear_metrics();
  }
  if (record_.compile_seconds() == 0) record_.clear_compile_seconds();
  if (record_.peak_memory_bytes() == 0) record_.clear_peak_memory_bytes();
  if (record_.baseline_peak_memory_bytes() == 0) record_.clear_baseline_peak_memory_bytes();
  auto& metrics = *record_.mutable_metrics();
  metrics.erase(std::remove_if(metrics.begin(), metrics.end(),
                               [](const v1::Metric& metric) {
                                 return metric.value() == 0 &&
                                        (metric.name() == "compression_ratio" ||
                                         absl::StrContains(metric.name(), "baseline"));
                               }),
                metrics.end());
}

absl::Status RowBuilder::CheckInterval() {
  if (!record_.has_speedup_low() && !record_.has_speedup_high()) return absl::OkStatus();
  if (record_.has_speedup_low() && record_.speedup_low() <= record_.speedup() &&
      record_.has_speedup() && record_.speedup() <= record_.speedup_high()) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("speedup must lie between speedup_low and speedup_high");
}

absl::StatusOr<bool> RowBuilder::Finish() {
  if (record_.model().empty()) return absl::InvalidArgumentError("the row names no model");
  if (has_value_column_) {
    if (metric_name_.empty()) return absl::InvalidArgumentError("the row names no metric");
    if (record_.method() == kPytorchInstructions) absl::AsciiStrToLower(&metric_name_);
    if (last_metric_.name != metric_name_) last_metric_ = SpecOfMetric(metric_name_);
    ABSL_RETURN_IF_ERROR(AddNumber(last_metric_, metric_value_));
    if (!has_result_) return false;
  }
  if (!has_result_) return absl::InvalidArgumentError("the row has no figure and no status");

  if (record_.status() == v1::JOB_STATUS_UNSPECIFIED) record_.set_status(v1::JOB_STATUS_OK);
  const bool zero = record_.has_speedup() ? record_.speedup() == 0
                                          : record_.has_latency_ms() && record_.latency_ms() == 0;
  if (zero && record_.status() == v1::JOB_STATUS_OK) {
    record_.clear_outcome();
    SetFailed("the run left only zeros", record_);
  }
  if (record_.status() != v1::JOB_STATUS_OK) {
    if (record_.status() != v1::JOB_STATUS_FAILED && record_.status() != v1::JOB_STATUS_SKIPPED) {
      return absl::InvalidArgumentError("a result's status must be ok, failed or skipped");
    }
    record_.clear_speedup();
    record_.clear_speedup_low();
    record_.clear_speedup_high();
    record_.clear_baseline_latency_ms();
  }
  if (record_.latency_ms() == 0 || record_.status() != v1::JOB_STATUS_OK)
    record_.clear_latency_ms();
  if (record_.method().starts_with("pytorch-") && !has_value_column_) DropPlaceholders();
  ABSL_RETURN_IF_ERROR(CheckInterval());

  NormalizeLabels(record_);
  ApplyLabels(labels_, record_);
  if (record_.method() == kSeriesMethod && record_.commit().empty()) {
    return absl::InvalidArgumentError("the row names no commit, and --commit is not given");
  }
  ABSL_RETURN_IF_ERROR(SortByName(*record_.mutable_metrics()));
  ABSL_RETURN_IF_ERROR(SortByName(*record_.mutable_columns()));
  return true;
}

}  // namespace tandem
