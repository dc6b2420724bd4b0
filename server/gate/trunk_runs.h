// Finds the merge base of a gate, and the runs of a job at that commit and before it.

#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "core/gate/evidence.h"
#include "server/store/gate/gates.h"
#include "server/store/gate/runs.h"
#include "server/store/scheduling/holds.h"

namespace tandem {

// Fills in the merge base, and its ancestors back to the last measured one that could matter. Adds
// to `notes` what the user should know about the choice.
absl::StatusOr<v1::GateTerms> ResolveTerms(Database& database, const GatedBatches& scope,
                                           v1::GateTerms terms, std::vector<std::string>& notes);

bool IsQuarantined(const Holds& holds, const v1::Worker& worker);

// Walks back from the merge base, and loads each commit's `Runs` when it first needs them.
template <typename Runs>
class TrunkWalker {
 public:
  using Load = std::function<absl::StatusOr<Runs>(const std::string& commit)>;
  using Select = std::function<absl::StatusOr<std::vector<v1::Job>>(const Runs& runs)>;

  TrunkWalker(const v1::GateTerms& terms, Load load) : load_(std::move(load)) {
    if (terms.merge_base().empty()) return;
    commits_.push_back(terms.merge_base());
    commits_.insert(commits_.end(), terms.ancestors().begin(), terms.ancestors().end());
  }

  // Returns the nearest commits at which `select` finds runs, up to `limit` of them.
  absl::StatusOr<std::vector<TrunkCommit>> Nearest(size_t limit, const Select& select) {
    std::vector<TrunkCommit> found;
    for (uint32_t back = 0; back < commits_.size() && found.size() < limit; ++back) {
      if (back == loaded_.size()) {
        if (loaded_runs_ > kMaxLoadedRuns) break;
        ABSL_ASSIGN_OR_RETURN(Runs runs, load_(commits_[back]));
        loaded_runs_ += runs.size();
        loaded_.push_back(std::move(runs));
      }
      ABSL_ASSIGN_OR_RETURN(std::vector<v1::Job> selected, select(loaded_[back]));
      if (!selected.empty()) found.push_back({commits_[back], back, std::move(selected)});
    }
    return found;
  }

 private:
  // Bounds the search for a job that the trunk has never run.
  static constexpr size_t kMaxLoadedRuns = 100'000;

  Load load_;
  std::vector<std::string> commits_;
  std::vector<Runs> loaded_;
  size_t loaded_runs_ = 0;
};

}  // namespace tandem
