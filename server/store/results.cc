#include "server/store/results.h"

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "core/timing_guards.h"
#include "core/vocabulary.h"
#include "google/protobuf/json/json.h"
#include "nlohmann/json.hpp"
#include "server/store/job_views.h"

namespace tandem::store {
namespace {

// With sorted keys, as Protobuf does not promise to write equal messages alike.
std::string CanonicalJson(const google::protobuf::Message& message) {
  std::string text;
  google::protobuf::json::MessageToJsonString(message, &text).IgnoreError();
  return nlohmann::json::parse(text, nullptr, false).dump();
}

v1::Backend WithoutName(v1::Backend backend) {
  backend.clear_name();
  if (backend.options().fields().empty()) backend.clear_options();
  return backend;
}

absl::StatusOr<int64_t> UpsertSeries(Database& database, const v1::Job& job,
                                     const v1::Result& result) {
  const v1::JobSpec& spec = job.spec();
  v1::SideSpec baseline = spec.baseline();
  *baseline.mutable_backend() = WithoutName(baseline.backend());
  return database.GetInt(
      R"(INSERT INTO series (project, model, dtype, mode, batch_size, device_name, threads, method,
                             baseline, backend, backend_definition, environment, branch)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET id = id RETURNING id)",
      {job.project(), spec.model(), spec.dtype(), spec.mode(),
       result.has_batch_size() ? result.batch_size() : spec.batch_size(), job.device().name(),
       spec.threads(), spec.tuning() ? "turns" : "turns_untuned", CanonicalJson(baseline),
       spec.candidate().backend().name(), CanonicalJson(WithoutName(spec.candidate().backend())),
       spec.candidate().environment(), job.commit().branch()});
}

struct BaselineTime {
  JobKey job;
  double milliseconds;
  bool same_batch;
};

// Recent timings of this series' baseline, whichever candidate it was paired with; newest first.
absl::StatusOr<std::vector<BaselineTime>> BaselineTimes(Database& database, int64_t series,
                                                        JobKey job) {
  std::vector<BaselineTime> times;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT r.job_id, r.baseline_latency_ms, j.batch_id = (SELECT batch_id FROM jobs WHERE id = ?2)
         FROM series own
         JOIN series s
           USING (project, model, dtype, mode, batch_size, device_name, threads, method, baseline)
         JOIN results r ON r.id IN (
           SELECT id FROM results WHERE series_id = s.id AND counted AND baseline_latency_ms > 0
           ORDER BY id DESC LIMIT 10)
         JOIN jobs j ON j.id = r.job_id
         WHERE own.id = ?1 ORDER BY r.id DESC LIMIT 50)",
      {series, job}, [&](const Row& row) {
        times.push_back({row.Int(0), row.Real(1), row.Int(2) != 0});
        return absl::OkStatus();
      }));
  return times;
}

std::optional<v1::Warning> CompareBaseline(const BaselineTime& own,
                                           const std::vector<BaselineTime>& times,
                                           bool with_history) {
  std::vector<double> in_batch;
  std::vector<double> earlier;
  for (const BaselineTime& other : times) {
    if (other.job != own.job) (other.same_batch ? in_batch : earlier).push_back(other.milliseconds);
  }
  auto warning = SlowBaselineWarning(own.milliseconds, in_batch, "elsewhere in this batch");
  if (warning || !with_history) return warning;
  return SlowBaselineWarning(own.milliseconds, earlier, "in earlier batches");
}

// Returns the jobs that gained a warning.
absl::StatusOr<std::vector<JobKey>> FlagSlowBaselines(Database& database, int64_t series,
                                                      JobKey newest) {
  ABSL_ASSIGN_OR_RETURN(const auto times, BaselineTimes(database, series, newest));
  std::vector<JobKey> flagged;
  for (const BaselineTime& time : times) {
    if (!time.same_batch) continue;
    const std::optional<v1::Warning> warning = CompareBaseline(time, times, time.job == newest);
    if (!warning) continue;
    ABSL_ASSIGN_OR_RETURN(v1::Job job, GetJob(database, time.job));
    if (HasWarning(job.result(), kSlowBaseline)) continue;
    *job.mutable_result()->add_warnings() = *warning;
    ABSL_RETURN_IF_ERROR(database.Run("UPDATE results SET detail = ? WHERE job_id = ? AND counted",
                                      {job.result(), time.job}));
    flagged.push_back(time.job);
  }
  return flagged;
}

}  // namespace

absl::StatusOr<std::vector<JobKey>> RecordResult(Database& database, JobKey job,
                                                 std::optional<int64_t> attempt,
                                                 const v1::Result& result) {
  ABSL_RETURN_IF_ERROR(SetJobStatus(database, job, result.status()));
  ABSL_ASSIGN_OR_RETURN(const v1::Job view, GetJob(database, job));
  ABSL_ASSIGN_OR_RETURN(const int64_t series, UpsertSeries(database, view, result));
  const v1::Estimate& speedup = result.speedup();
  ABSL_RETURN_IF_ERROR(database.Run(
      R"(INSERT INTO results (series_id, commit_id, job_id, attempt_id, counted, purpose,
                              record_time, status, verdict, speedup, speedup_low, speedup_high,
                              latency_ms, baseline_latency_ms, compile_seconds, peak_memory_bytes,
                              graph_breaks, detail)
         SELECT ?, b.commit_id, j.id, ?, 1, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?
         FROM jobs j JOIN batches b ON b.id = j.batch_id WHERE j.id = ?)",
      {series, Param::NullUnless(attempt.has_value(), attempt.value_or(0)),
       view.spec().calibration() ? "calibration" : "benchmark", absl::Now(), Word(result.status()),
       Word(result.accuracy().verdict()), Param::NullUnless(result.has_speedup(), speedup.value()),
       Param::NullUnless(speedup.has_low(), speedup.low()),
       Param::NullUnless(speedup.has_high(), speedup.high()),
       Param::NullUnless(result.has_latency_ms(), result.latency_ms().median()),
       Param::NullUnless(result.has_baseline_latency_ms(), result.baseline_latency_ms().median()),
       Param::NullUnless(result.has_compile_seconds(), result.compile_seconds()),
       Param::NullUnless(result.has_peak_memory_bytes(), result.peak_memory_bytes()),
       Param::NullUnless(result.has_graph_breaks(), result.graph_breaks()), result, job}));
  ABSL_ASSIGN_OR_RETURN(std::vector<JobKey> changed, FlagSlowBaselines(database, series, job));
  changed.push_back(job);
  return changed;
}

}  // namespace tandem::store
