#include "client/cli/job_json.h"

#include <map>

#include "client/cli/job_text.h"
#include "core/vocabulary.h"
#include "google/protobuf/util/time_util.h"

namespace tandem {
namespace {

using google::protobuf::util::TimeUtil;

Json If(bool present, Json value) { return present ? std::move(value) : Json(); }
Json Text(const std::string& text) { return If(!text.empty(), text); }

Json ToJson(const v1::Latency& latency) {
  return If(latency.median() > 0,
            {{"value", latency.median()}, {"p90", latency.p90()}, {"p99", latency.p99()}});
}

Json ToJson(const v1::Accuracy& accuracy) {
  return {{"verdict", Word(accuracy.verdict())},
          {"explanation", Text(accuracy.explanation())},
          {"output", Text(accuracy.output())},
          {"rule", Text(accuracy.rule())},
          {"error", If(accuracy.has_error(), accuracy.error())},
          {"baseline_error", If(accuracy.has_baseline_error(), accuracy.baseline_error())},
          {"limit", If(accuracy.has_limit(), accuracy.limit())},
          {"tolerance", If(accuracy.has_tolerance(), accuracy.tolerance())}};
}

Json ToJson(const v1::Error& error) {
  return {{"kind", Word(error.kind())},         {"message", error.message()},
          {"side", Text(error.side())},         {"phase", Text(error.phase())},
          {"log_tail", Text(error.log_tail())}, {"stacks", Text(error.stacks())}};
}

Json ToJson(const v1::Timing& timing) {
  return {{"pairs", timing.pairs()},           {"rounds", timing.rounds()},
          {"seconds", timing.seconds()},       {"precision_reached", timing.precision_reached()},
          {"sequential", timing.sequential()}, {"sliced", timing.sliced()}};
}

Json ToJson(const v1::TimeSpent& spent) {
  return {{"total", spent.total()},
          {"building", spent.building()},
          {"compiling", spent.compiling()},
          {"running", spent.running()}};
}

Json Findings(const v1::Result& result) {
  const v1::Estimate& speedup = result.speedup();
  const double calls_per_second = 1000 / result.latency_ms().median();
  Json warnings = Json::array();
  for (const v1::Warning& warning : result.warnings()) {
    warnings.push_back({{"kind", warning.kind()}, {"message", warning.message()}});
  }
  return {
      {"accuracy", If(result.has_accuracy(), ToJson(result.accuracy()))},
      {"speedup", If(result.has_speedup(), {{"value", speedup.value()},
                                            {"low", If(speedup.has_low(), speedup.low())},
                                            {"high", If(speedup.has_high(), speedup.high())}})},
      {"latency_ms", ToJson(result.latency_ms())},
      {"baseline_latency_ms", ToJson(result.baseline_latency_ms())},
      {"throughput", If(result.has_latency_ms(),
                        {{"calls_per_second", calls_per_second},
                         {"items_per_second",
                          If(result.has_batch_size(), calls_per_second * result.batch_size())}})},
      {"compile_seconds", If(result.has_compile_seconds(), result.compile_seconds())},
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
      {"seconds_spent", If(result.has_time_spent(), ToJson(result.time_spent()))},
      {"conditions",
       std::map<std::string, std::string>(result.conditions().begin(), result.conditions().end())},
      {"warnings", warnings},
      {"error", If(result.has_error(), ToJson(result.error()))},
  };
}

}  // namespace

Json ToJson(const v1::Job& job) {
  const v1::JobSpec& spec = job.spec();
  const v1::Commit& commit = job.commit();
  Json json = {
      {"job_id", Text(job.id())},
      {"batch_id", Text(job.batch_id())},
      {"project", Text(job.project())},
      {"commit", Text(commit.id())},
      {"branch", Text(commit.branch())},
      {"parent", Text(commit.parent())},
      {"commit_time", If(commit.has_time(), TimeUtil::ToString(commit.time()))},
      {"model", spec.model()},
      {"backend", spec.candidate().backend().name()},
      {"dtype", Text(spec.dtype())},
      {"mode", spec.mode()},
      {"device", Text(DeviceOf(job))},
      {"device_name", Text(job.device().name())},
      {"batch_size", If(BatchSizeOf(job) > 0, BatchSizeOf(job))},
      {"threads", If(spec.has_threads(), spec.threads())},
      {"environment", spec.candidate().environment()},
      {"baseline",
       {{"backend", spec.baseline().backend().name()},
        {"environment", spec.baseline().environment()},
        {"commit", Text(spec.baseline().commit())}}},
      {"attempts", job.attempts()},
      {"worker", Text(job.worker())},
      {"status", Text(job.status() == v1::JOB_STATUS_UNSPECIFIED ? "" : Word(job.status()))},
      {"activity", Text(job.activity())},
      {"waiting_reason", Text(job.waiting_reason())},
      {"finish_time", If(job.has_finish_time(), TimeUtil::ToString(job.finish_time()))},
  };
  json.update(Findings(job.result()));
  return json;
}

Json ToJson(const std::vector<v1::Job>& jobs) {
  Json json = Json::array();
  for (const v1::Job& job : jobs) json.push_back(ToJson(job));
  return json;
}

Json ToJson(const v1::WorkerStatus& status) {
  const v1::Worker& worker = status.worker();
  const v1::Device& device = worker.device();
  return {{"id", worker.id()},
          {"name", worker.name()},
          {"host", worker.host()},
          {"version", worker.version()},
          {"device", device.kind()},
          {"device_model", Text(device.model())},
          {"device_name", device.name()},
          {"device_id", device.id()},
          {"memory_bytes", If(device.memory_bytes() > 0, device.memory_bytes())},
          {"cores", device.cores()},
          {"environments",
           std::vector<std::string>(worker.environments().begin(), worker.environments().end())},
          {"status", status.job_id().empty() ? "idle" : "busy"},
          {"job_id", Text(status.job_id())}};
}

std::string Dump(const Json& document) {
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tandem
