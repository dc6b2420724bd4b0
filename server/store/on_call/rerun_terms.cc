#include "server/store/on_call/rerun_terms.h"

#include "nlohmann/json.hpp"

namespace tandem::store {

absl::Status ReadRerunTerms(Database& database, PendingJob& job) {
  return database.ForEach(
      R"(SELECT r.runs_left, machine.value
         FROM reruns r LEFT JOIN json_each(r.barred_machines) machine WHERE r.job_id = ?)",
      {job.key}, [&](const Row& row) {
        job.runs_left = row.Int(0);
        if (!row.IsNull(1)) job.barred_machines.insert(row.Text(1));
        return absl::OkStatus();
      });
}

absl::Status SaveRerunTerms(Database& database, const PendingJob& job) {
  return database.Run(
      "INSERT OR REPLACE INTO reruns (job_id, runs_left, barred_machines) VALUES (?, ?, ?)",
      {job.key, job.runs_left, nlohmann::json(job.barred_machines).dump()});
}

}  // namespace tandem::store
