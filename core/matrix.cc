#include "core/matrix.h"

#include <string>

#include "core/text.h"
#include "core/vocabulary.h"

namespace tandem {
namespace {

constexpr double kDefaultPrecision = 0.007;
constexpr double kDefaultMaxSeconds = 20;
constexpr double kDefaultQueueTimeoutSeconds = 3600;

bool Selects(const std::string& glob, const std::string& value) {
  return glob.empty() || GlobMatches(glob, value);
}

// An axis that the batch leaves out has one value, the empty one.
template <typename List>
std::vector<typename List::value_type> Axis(const List& list) {
  if (list.empty()) return {typename List::value_type{}};
  return {list.begin(), list.end()};
}

v1::SideSpec BaselineFor(const v1::BatchSpec& batch, const v1::SideSpec& candidate) {
  const v1::Baseline& baseline = batch.baseline();
  v1::SideSpec side = candidate;
  side.set_own_server(baseline.own_server());
  if (!baseline.environment().empty()) side.set_environment(baseline.environment());
  side.set_commit(baseline.commit());
  const bool other_build = !baseline.environment().empty() || !baseline.commit().empty();
  if (baseline.backend().empty() && (other_build || batch.calibration())) return side;
  const std::string backend = baseline.backend().empty() ? "eager" : baseline.backend();
  side.clear_backend();
  side.mutable_backend()->set_backend(backend);
  side.mutable_backend()->set_name(backend);
  return side;
}

// What the jobs of one model and backend have in common.
v1::JobSpec JobFor(const v1::BatchSpec& batch, const std::string& model,
                   const v1::Backend& backend) {
  v1::JobSpec job;
  job.set_model(model);
  *job.mutable_candidate()->mutable_backend() = backend;
  job.mutable_candidate()->set_environment(batch.environment().empty() ? kDefaultEnvironment
                                                                       : batch.environment());
  *job.mutable_baseline() = BaselineFor(batch, job.candidate());
  job.set_calibration(batch.calibration());
  if (batch.has_threads()) job.set_threads(batch.threads());
  if (batch.has_timeout_seconds()) job.set_timeout_seconds(batch.timeout_seconds());
  if (batch.has_memory_limit_mb()) job.set_memory_limit_mb(batch.memory_limit_mb());
  job.set_precision(batch.has_precision() ? batch.precision() : kDefaultPrecision);
  job.set_max_seconds(batch.has_max_seconds() ? batch.max_seconds() : kDefaultMaxSeconds);
  job.set_queue_timeout_seconds(batch.has_queue_timeout_seconds() ? batch.queue_timeout_seconds()
                                                                  : kDefaultQueueTimeoutSeconds);
  job.set_slicing(!batch.has_slicing() || batch.slicing());
  job.set_tuning(!batch.has_tuning() || batch.tuning());
  for (const v1::Override& override : batch.overrides()) {
    if (Selects(override.match().model(), model) &&
        Selects(override.match().backend(), backend.name())) {
      *job.add_overrides() = override;
    }
  }
  return job;
}

double DefaultTolerance(const std::string& dtype) {
  if (dtype == "float32") return 1e-4;
  return dtype == "bfloat16" ? 4e-3 : 1e-3;
}

double DefaultTimeoutSeconds(const v1::JobSpec& job) {
  const bool compiles = job.candidate().backend().backend() != "eager" ||
                        job.baseline().backend().backend() != "eager";
  return (compiles ? 1800 : 600) * (job.mode() == "training" ? 2 : 1) + 2 * job.max_seconds();
}

}  // namespace

std::vector<v1::JobSpec> ExpandMatrix(const v1::BatchSpec& batch) {
  std::vector<v1::JobSpec> jobs;
  for (const std::string& model : batch.models()) {
    for (const v1::Backend& backend : batch.backends()) {
      v1::JobSpec job = JobFor(batch, model, backend);
      for (const std::string& dtype : Axis(batch.dtypes())) {
        job.set_dtype(dtype);
        for (const std::string& mode : batch.modes()) {
          job.set_mode(mode);
          for (const std::string& device : Axis(batch.devices())) {
            job.set_device(device);
            for (const uint32_t batch_size : Axis(batch.batch_size())) {
              if (batch_size != 0) job.set_batch_size(batch_size);
              jobs.insert(jobs.end(), std::max(batch.repeats(), 1U), job);
            }
          }
        }
      }
    }
  }
  return jobs;
}

v1::JobSpec SettleJob(v1::JobSpec job, const v1::Device& device) {
  if (job.device().empty()) job.set_device(device.kind());
  if (job.dtype().empty()) job.set_dtype(device.kind() == kCpu ? "float32" : "float16");
  if (!job.has_threads()) job.set_threads(std::max(device.cores(), 1U));
  if (!job.has_timeout_seconds()) job.set_timeout_seconds(DefaultTimeoutSeconds(job));
  job.set_tolerance(DefaultTolerance(job.dtype()));
  for (const v1::Override& override : job.overrides()) {
    const v1::Override::Match& match = override.match();
    if (Selects(match.dtype(), job.dtype()) && Selects(match.mode(), job.mode()) &&
        (Selects(match.device(), device.kind()) || Selects(match.device(), device.model()))) {
      if (override.has_tolerance()) job.set_tolerance(override.tolerance());
      if (override.has_timeout_seconds()) job.set_timeout_seconds(override.timeout_seconds());
    }
  }
  job.clear_overrides();
  return job;
}

}  // namespace tandem
