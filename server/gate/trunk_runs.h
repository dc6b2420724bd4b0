#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/gate/evidence.h"
#include "server/store/gate/gates.h"
#include "server/store/gate/runs.h"
#include "server/store/scheduling/holds.h"

namespace tandem {

// The terms with the merge base settled, and with its ancestors as far as the last measured one
// that could matter. `notes` gains what the user should know about that.
absl::StatusOr<v1::GateTerms> SettleTerms(Database& database, const GatedBatches& scope,
                                          v1::GateTerms terms, std::vector<std::string>& notes);

bool IsQuarantined(const Holds& holds, const v1::Worker& worker);

// Finds jobs' runs at a merge base and before it, looking at no commit until it has to.
class TrunkRuns {
 public:
  // All but `terms` must outlive it.
  TrunkRuns(Database& database, const std::string& project, const v1::GateTerms& terms,
            const Holds& holds);

  struct Found {
    // The nearest at which the job ran.
    std::vector<TrunkCommit> commits;
    // Its model and backend also ran on the same device, but not as the same job.
    bool with_other_settings = false;
  };
  absl::StatusOr<Found> Of(const v1::Job& job, size_t most);

 private:
  Database& database_;
  const std::string& project_;
  const Holds& holds_;
  // The merge base first.
  std::vector<std::string> commits_;
  std::vector<CommitRuns> loaded_;
  size_t loaded_runs_ = 0;
};

}  // namespace tandem
