#include "server/gate/trunk_runs.h"

#include <algorithm>

#include "absl/status/status_macros.h"
#include "server/store/gate/ancestry.h"
#include "server/store/history/commits.h"
#include "server/store/scheduling/sources.h"

namespace tandem {
namespace {

constexpr size_t kMaxAncestors = 5000;
constexpr size_t kMaxMeasuredAncestors = 200;

absl::Status ResolveAncestors(Database& database, const std::string& project,
                              const std::string& commit, v1::GateTerms& terms) {
  std::vector<std::string> ancestors(terms.ancestors().begin(), terms.ancestors().end());
  ancestors.resize(std::min(ancestors.size(), kMaxAncestors));
  // A shallow clone knows only the first few ancestors, so continue with the stored parents.
  ABSL_ASSIGN_OR_RETURN(
      const std::vector<std::string> more,
      store::StoredAncestors(database, project,
                             ancestors.empty() ? terms.merge_base() : ancestors.back(),
                             kMaxAncestors - ancestors.size()));
  ancestors.insert(ancestors.end(), more.begin(), more.end());
  size_t wanted = 0;
  size_t measured = 0;
  for (size_t i = 0; i < ancestors.size() && measured < kMaxMeasuredAncestors; ++i) {
    // The change must never be its own evidence.
    if (ancestors[i] == commit || ancestors[i].empty()) break;
    ABSL_ASSIGN_OR_RETURN(const bool has, store::IsMeasured(database, project, ancestors[i]));
    if (!has) continue;
    wanted = i + 1;
    ++measured;
  }
  ancestors.resize(wanted);
  terms.mutable_ancestors()->Assign(ancestors.begin(), ancestors.end());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::GateTerms> ResolveTerms(Database& database, const GatedBatches& scope,
                                           v1::GateTerms terms, std::vector<std::string>& notes) {
  const std::string& project = scope.project;
  const v1::Commit& commit = scope.commit;
  std::string base;
  if (terms.merge_base().empty()) {
    terms.clear_ancestors();
    ABSL_ASSIGN_OR_RETURN(base, store::FindMergeBase(database, project, commit));
  } else {
    ABSL_ASSIGN_OR_RETURN(base, store::FullId(database, project, terms.merge_base()));
  }
  if (scope.uncommitted && base == commit.id()) {
    notes.emplace_back(
        "The checkout's uncommitted edits are compared with the commit that they were made on.");
  } else if (!base.empty() && base == commit.id()) {
    notes.emplace_back(
        "The merge base is the commit itself, so the gate compares with its parent.");
    base = commit.parent() == commit.id() ? "" : commit.parent();
    terms.clear_ancestors();
    terms.clear_merge_base_tree();
  }
  terms.set_merge_base(base);
  if (base.empty()) return terms;
  if (terms.merge_base_tree().empty()) {
    ABSL_ASSIGN_OR_RETURN(*terms.mutable_merge_base_tree(),
                          store::FindTree(database, project, base));
  }
  ABSL_RETURN_IF_ERROR(ResolveAncestors(database, project, commit.id(), terms));
  return terms;
}

bool IsQuarantined(const Holds& holds, const v1::Worker& worker) {
  const auto hold = holds.find(WorkerKey(worker));
  return hold != holds.end() && hold->second.state() == v1::WORKER_STATE_QUARANTINED;
}

}  // namespace tandem
