#include "client/cli/job/result_json.h"

#include <map>

#include "absl/strings/str_cat.h"
#include "core/batch/vocabulary.h"
#include "core/job/diagnostics.h"
#include "core/job/fallback.h"
#include "core/timing/rates.h"

namespace tandem {
namespace {

// Or the overloads below would hide those in the header.
using tandem::ToJson;

Json ToJson(const v1::Latency& latency) {
  return If(latency.median() > 0, {{"value", latency.median()},
                                   {"low", If(latency.has_low(), latency.low())},
                                   {"high", If(latency.has_high(), latency.high())},
                                   {"mean", If(latency.has_mean(), latency.mean())},
                                   {"p90", If(latency.p90() > 0, latency.p90())},
                                   {"p99", If(latency.p99() > 0, latency.p99())}});
}

Json ToJson(const v1::Accuracy& accuracy) {
  return {{"verdict", Word(accuracy.verdict())},
          {"explanation", Text(accuracy.explanation())},
          {"output", Text(accuracy.output())},
          {"rule", Text(accuracy.rule())},
          {"error", If(accuracy.has_error(), accuracy.error())},
          {"baseline_error", If(accuracy.has_baseline_error(), accuracy.baseline_error())},
          {"limit", If(accuracy.has_limit(), accuracy.limit())},
          {"tolerance", If(accuracy.has_tolerance(), accuracy.tolerance())},
          {"multiplier", If(accuracy.has_multiplier(), accuracy.multiplier())},
          {"limit_source", Text(accuracy.limit_source())},
          {"passing_tolerance", If(accuracy.has_passing_tolerance(), accuracy.passing_tolerance())},
          {"reference", Text(accuracy.reference())},
          {"outputs_checked", If(accuracy.outputs_checked() > 0, accuracy.outputs_checked())},
          {"outputs_failed", If(accuracy.outputs_checked() > 0, accuracy.outputs_failed())}};
}

Json ToJson(const v1::Timing& timing) {
  return {
      {"pairs", timing.pairs()},
      {"rounds", timing.rounds()},
      {"seconds", timing.seconds()},
      {"precision_reached", timing.precision_reached()},
      {"sequential", timing.sequential()},
      {"sliced", timing.sliced()},
      {"method", timing.method()},
      {"lowest_pair_speedup", If(timing.has_lowest_pair_speedup(), timing.lowest_pair_speedup())},
      {"highest_pair_speedup",
       If(timing.has_highest_pair_speedup(), timing.highest_pair_speedup())},
      {"checked_calls", If(timing.method() > 0, timing.checked_calls())}};
}

Json ToJson(const v1::TimeSpent& spent) {
  return {{"total", spent.total()},
          {"provisioning", If(spent.provisioning() > 0, spent.provisioning())},
          {"building", spent.building()},
          {"compiling", spent.compiling()},
          {"running", spent.running()},
          {"timing", spent.timing()}};
}

Json ToJson(const v1::CompilerEvents& list) {
  Json events = Json::array();
  for (const v1::CompilerEvent& event : list.events()) {
    events.push_back({{"reason", event.reason()},
                      {"file", Text(event.file())},
                      {"line", If(event.line() > 0, event.line())},
                      {"code", Text(event.code())},
                      {"count", event.count()}});
  }
  return events;
}

Json ToJson(const v1::Diagnostics& diagnostics) {
  Json json;
  for (const EventKind& kind : kEventKinds) {
    json[absl::StrCat(kind.name, "s")] =
        If((diagnostics.*kind.known)(), ToJson((diagnostics.*kind.list)()));
  }
  const auto& phases = diagnostics.phase_seconds();
  json["phase_seconds"] =
      If(!phases.empty(), std::map<std::string, double>(phases.begin(), phases.end()));
  return json;
}

Json ToJson(const v1::Coverage& coverage) {
  return {
      {"operator_share", coverage.operator_share()},
      {"time_share", coverage.time_share()},
      {"captured_operators", If(coverage.has_captured_operators(), coverage.captured_operators())},
      {"total_operators", If(coverage.has_total_operators(), coverage.total_operators())},
      {"graph_calls", If(coverage.has_graph_calls(), coverage.graph_calls())}};
}

Json ToJson(const v1::Instructions& counts) {
  const auto both = [](const v1::Instructions::Count& count) -> Json {
    return {{"first", count.first()}, {"steady", count.steady()}};
  };
  return {{"method", counts.method()},
          {"call", both(counts.call())},
          {"compile", If(counts.has_compile(), both(counts.compile()))}};
}

Json ToJson(const v1::Generation& generation) {
  return {{"first_token_ms", generation.first_token_ms()},
          {"tokens_per_second",
           If(generation.tokens_per_second() > 0, generation.tokens_per_second())}};
}

Json ToJson(const v1::Peak& peak) {
  return {{"bytes_per_second", If(peak.has_bytes_per_second(), peak.bytes_per_second())},
          {"flops_per_second", If(peak.has_flops_per_second(), peak.flops_per_second())}};
}

Json ToJson(const v1::DeviceReading& at) {
  return {
      {"clock_mhz", If(at.has_clock_mhz(), at.clock_mhz())},
      {"memory_clock_mhz", If(at.has_memory_clock_mhz(), at.memory_clock_mhz())},
      {"temperature_celsius", If(at.has_temperature_celsius(), at.temperature_celsius())},
      {"power_watts", If(at.has_power_watts(), at.power_watts())},
      {"throttled_by", at.throttled_by()},
      {"corrected_ecc_errors", If(at.has_corrected_ecc_errors(), at.corrected_ecc_errors())},
      {"uncorrected_ecc_errors", If(at.has_uncorrected_ecc_errors(), at.uncorrected_ecc_errors())},
      {"foreign_processes", If(at.has_foreign_processes(), at.foreign_processes())},
      {"used_memory_bytes", If(at.has_used_memory_bytes(), at.used_memory_bytes())},
      {"power_capped_seconds", If(at.has_power_capped_seconds(), at.power_capped_seconds())}};
}

Json ToJson(const v1::DeviceLoad& load) {
  return {{"clock_mhz", If(load.has_clock_mhz(), load.clock_mhz())},
          {"power_watts", If(load.has_power_watts(), load.power_watts())},
          {"temperature_celsius", If(load.has_temperature_celsius(), load.temperature_celsius())},
          {"power_capped_share", If(load.has_power_capped_share(), load.power_capped_share())}};
}

Json ToJson(const v1::Pipelined& pipelined) {
  return {{"ms", pipelined.ms()},
          {"baseline_ms", pipelined.baseline_ms()},
          {"speedup", If(pipelined.has_speedup(), ToJson(pipelined.speedup()))}};
}

Json ThroughputOf(const v1::Result& result, const v1::Peak& peak) {
  const double calls_per_second = 1000 / result.latency_ms().median();
  const Rates rates = Rates::Of(result.work(), result.latency_ms(), peak);
  const auto known = [](std::optional<double> rate) {
    return If(rate.has_value(), rate.value_or(0));
  };
  return {{"calls_per_second", calls_per_second},
          {"items_per_second", If(result.has_batch_size(), calls_per_second * result.batch_size())},
          {"bytes_per_second", known(rates.bytes_per_second)},
          {"flops_per_second", known(rates.flops_per_second)},
          {"share_of_peak", known(rates.share_of_peak)}};
}

// What a job's result and a sweep's case both have.
Json Findings(const v1::Result& result, const v1::Peak& peak) {
  return {
      {"accuracy", If(result.has_accuracy(), ToJson(result.accuracy()))},
      {"speedup", If(result.has_speedup(), ToJson(result.speedup()))},
      {"fallback", Text(result.fallback())},
      {"partly_compiled", HasWarning(result, kPartlyCompiled)},
      {"latency_ms", ToJson(result.latency_ms())},
      {"baseline_latency_ms", ToJson(result.baseline_latency_ms())},
      {"throughput", If(result.has_latency_ms(), ThroughputOf(result, peak))},
      {"compile_seconds", If(result.has_compile_seconds(), result.compile_seconds())},
      {"break_even_calls", If(result.has_break_even_calls(), result.break_even_calls())},
      {"warm_compile_seconds",
       If(result.has_warm_compile_seconds(), result.warm_compile_seconds())},
      {"first_call_seconds", If(result.has_first_call_seconds(), result.first_call_seconds())},
      {"peak_memory_bytes", If(result.has_peak_memory_bytes(), result.peak_memory_bytes())},
      {"baseline_peak_memory_bytes",
       If(result.has_baseline_peak_memory_bytes(), result.baseline_peak_memory_bytes())},
      {"memory_ratio", If(result.peak_memory_bytes() > 0 && result.baseline_peak_memory_bytes() > 0,
                          static_cast<double>(result.baseline_peak_memory_bytes()) /
                              static_cast<double>(result.peak_memory_bytes()))},
      {"graphs", If(result.has_graphs(), result.graphs())},
      {"graph_breaks", If(result.has_graph_breaks(), result.graph_breaks())},
      {"recompiles", If(result.has_recompiles(), result.recompiles())},
      {"timing", If(result.has_timing(), ToJson(result.timing()))},
      {"diagnostics", If(result.has_diagnostics(), ToJson(result.diagnostics()))},
      {"coverage", If(result.has_coverage(), ToJson(result.coverage()))},
      {"instructions", If(result.has_instructions(), ToJson(result.instructions()))},
      {"warnings", ToJsonList(result.warnings())},
      {"error", If(result.has_error(), ToJson(result.error()))},
  };
}

}  // namespace

Json ToJson(const v1::Error& error) {
  return {{"kind", Word(error.kind())},         {"message", error.message()},
          {"side", Text(error.side())},         {"phase", Text(error.phase())},
          {"log_tail", Text(error.log_tail())}, {"stacks", Text(error.stacks())}};
}

Json ToJson(const v1::Result& result) {
  Json cases = Json::array();
  for (const v1::Result& one : result.cases()) {
    cases.push_back({{"shape", one.shape()}, {"status", Word(one.status())}});
    cases.back().update(Findings(one, result.peak()));
  }
  Json json = Findings(result, result.peak());
  json.update({
      {"generation", If(result.has_generation(), ToJson(result.generation()))},
      {"baseline_generation",
       If(result.has_baseline_generation(), ToJson(result.baseline_generation()))},
      {"localization", If(result.has_localization(), ToJson(result.localization()))},
      {"device_peak", If(result.has_peak(), ToJson(result.peak()))},
      {"device_before", If(result.has_device_before(), ToJson(result.device_before()))},
      {"device_after", If(result.has_device_after(), ToJson(result.device_after()))},
      {"pipelined", If(result.has_pipelined(), ToJson(result.pipelined()))},
      {"device_load", If(result.has_device_load(), ToJson(result.device_load()))},
      {"baseline_device_load",
       If(result.has_baseline_device_load(), ToJson(result.baseline_device_load()))},
      {"seconds_spent", If(result.has_time_spent(), ToJson(result.time_spent()))},
      {"conditions",
       std::map<std::string, std::string>(result.conditions().begin(), result.conditions().end())},
      {"artifacts", ToJsonList(result.artifacts())},
      {"cases", If(!cases.empty(), cases)},
  });
  return json;
}

Json ToJson(const v1::Estimate& estimate) {
  return {{"value", estimate.value()},
          {"low", If(estimate.has_low(), estimate.low())},
          {"high", If(estimate.has_high(), estimate.high())}};
}

Json ToJson(const v1::Localization& localization) {
  return {{"module", Text(localization.module())},
          {"type", Text(localization.type())},
          {"last_good", Text(localization.last_good())},
          {"accuracy", ToJson(localization.accuracy())}};
}

Json ToJson(const v1::Warning& warning) {
  return {{"kind", warning.kind()}, {"message", warning.message()}};
}

Json ToJson(const v1::ArtifactInfo& artifact) {
  return {{"name", artifact.name()}, {"bytes", artifact.bytes()}};
}

}  // namespace tandem
