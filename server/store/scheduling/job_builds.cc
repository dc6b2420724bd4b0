#include "server/store/scheduling/job_builds.h"

#include "absl/status/status_macros.h"
#include "core/scheduling/builds.h"

namespace tandem::store {

absl::Status KeepEarlierBuilds(Database& database, JobKey job, v1::JobSpec& spec) {
  if (spec.preferred_build().empty() && spec.build_rule() != v1::BUILD_RULE_IF_POSSIBLE) {
    return absl::OkStatus();
  }
  return database.ForEach(R"(SELECT a.spec FROM jobs j JOIN attempts a ON a.job_id = j.id
                             WHERE j.id = ? AND a.number < j.first_attempt
                               AND a.outcome = 'finished'
                             ORDER BY a.number DESC LIMIT 1)",
                          {job}, [&](const Row& row) -> absl::Status {
                            v1::JobSpec settled;
                            ABSL_RETURN_IF_ERROR(row.Parse(0, settled));
                            KeepBuildsOf(settled, spec);
                            return absl::OkStatus();
                          });
}

absl::StatusOr<std::optional<v1::Warning>> CompareWithEarlierBuild(Database& database, JobKey job,
                                                                   const v1::Result& result) {
  v1::Result earlier;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      "SELECT r.detail FROM jobs j JOIN results r ON r.id = j.earlier_first_result WHERE j.id = ?",
      {job}, [&](const Row& row) { return row.Parse(0, earlier); }));
  return OtherBuildWarning(earlier, result);
}

}  // namespace tandem::store
