#include "worker/job_run.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/ids.h"
#include "core/vocabulary.h"
#include "worker/job_error.h"
#include "worker/job_workspace.h"
#include "worker/measurement.h"
#include "worker/supervisor.h"

namespace tandem {
namespace {

absl::Status RecordConditions(const v1::JobSpec& spec, const v1::Worker& worker,
                              JobWorkspace& workspace, v1::Result& result) {
  auto& conditions = *result.mutable_conditions();
  conditions["tandem"] = worker.version();
  conditions["host"] = worker.host();
  conditions["device_id"] = worker.device().id();
  conditions["tuning"] = spec.tuning() ? "on" : "off";
  if (const auto boot = ReadFile("/proc/sys/kernel/random/boot_id"); boot.ok()) {
    conditions["boot"] = absl::StripAsciiWhitespace(*boot);
  }
  ABSL_ASSIGN_OR_RETURN(const auto candidate, workspace.ServerOf(Role::kCandidate));
  ABSL_ASSIGN_OR_RETURN(const auto baseline, workspace.ServerOf(Role::kBaseline));
  conditions.insert(candidate->hello().versions().begin(), candidate->hello().versions().end());
  if (baseline == candidate) return absl::OkStatus();
  for (const auto& [name, version] : baseline->hello().versions()) {
    conditions["baseline_" + name] = version;
  }
  return absl::OkStatus();
}

// Each call has a new workspace, so that its compile time is cold.
absl::Status Measure(const v1::Lease& lease, const JobResources& resources, bool sequential,
                     Supervisor& supervisor, v1::TimeSpent& time_spent, v1::Result& result) {
  result.Clear();
  result.mutable_accuracy()->set_verdict(v1::VERDICT_SKIPPED);
  const v1::Device& device = resources.worker.device();
  JobWorkspace workspace(lease, device.kind(), resources.environments, supervisor,
                         resources.scratch_folder / RandomId(6), time_spent);
  ABSL_RETURN_IF_ERROR(workspace.WriteUserFiles());
  ABSL_RETURN_IF_ERROR(RecordConditions(lease.spec(), resources.worker, workspace, result));
  return Measurement(lease.spec(), device, sequential, workspace, resources.references,
                     supervisor.feed(), result)
      .Run();
}

}  // namespace

std::optional<v1::Result> RunJob(const v1::Lease& lease, const JobResources& resources,
                                 AttemptFeed& feed, const std::stop_token& stop) {
  const v1::JobSpec& spec = lease.spec();
  uint64_t memory_limit = resources.memory_limit_bytes;
  if (spec.has_memory_limit_mb()) {
    memory_limit = std::min(memory_limit, uint64_t{spec.memory_limit_mb()} << 20U);
  }
  const Stopwatch since_start;
  Supervisor supervisor(absl::Seconds(spec.timeout_seconds()), memory_limit, feed, stop);
  v1::TimeSpent time_spent;
  v1::Result result;
  absl::Status status = Measure(lease, resources, false, supervisor, time_spent, result);
  if (IsCrowded(status)) {
    const std::string why = absl::StrCat(
        "the sides ran one after the other, as they failed together: ", status.message());
    feed.Note(why);
    status = Measure(lease, resources, true, supervisor, time_spent, result);
    if (status.ok()) *result.add_warnings() = MakeWarning("sequential", why);
  }

  if (status.ok()) {
    result.set_status(v1::JOB_STATUS_OK);
  } else {
    feed.Note(status.message());
    *result.mutable_error() = ErrorOf(status);
    result.set_status(StatusAfter(result.error().kind()));
  }
  if (const uint64_t dropped = feed.EndLog(); dropped > 0) {
    *result.add_warnings() = MakeWarning(
        "log_truncated", absl::StrCat(dropped, " bytes from the middle of the log were dropped"));
  }
  if (absl::IsCancelled(status)) return std::nullopt;
  time_spent.set_total(since_start.Seconds());
  *result.mutable_time_spent() = time_spent;
  // The worker would otherwise try for ever to deliver it.
  if (!v1::Result().ParseFromString(result.SerializeAsString())) {
    return ResultOfError(v1::ERROR_KIND_INFRA, "the result held text that is not UTF-8");
  }
  return result;
}

}  // namespace tandem
