#include "server/store/history/series.h"

#include "core/job/job_identity.h"

namespace tandem::store {

absl::StatusOr<int64_t> UpsertSeries(Database& database, const v1::Job& job,
                                     const v1::Result& result, std::string_view method) {
  const v1::JobSpec& spec = job.spec();
  const JobIdentity identity = JobIdentity::Of(spec, job.device());
  return database.GetInt(
      R"(INSERT INTO series (project, model, dtype, mode, batch_size, shape, device_name, threads,
                             method, baseline, backend, backend_definition, environment, branch,
                             device_partition, device, device_model, suite)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET revision = revision + 1 RETURNING id)",
      {job.project(), identity.model, identity.dtype, identity.mode,
       result.has_batch_size() ? result.batch_size() : spec.batch_size(), result.shape(),
       identity.device_name, identity.threads, method, BaselineDefinition(spec), identity.backend,
       identity.backend_definition, identity.environment, job.commit().branch(),
       identity.device_partition, job.device().kind(), job.device().model(), spec.suite()});
}

}  // namespace tandem::store
