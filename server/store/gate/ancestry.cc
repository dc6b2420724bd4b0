#include "server/store/gate/ancestry.h"

#include <set>

#include "absl/status/status_macros.h"

namespace tandem::store {

absl::StatusOr<std::vector<std::string>> StoredAncestors(Database& database,
                                                         const std::string& project,
                                                         const std::string& commit, size_t limit) {
  std::vector<std::string> ancestors;
  // A client may name any parent, so the parents can form a cycle.
  std::set<std::string> seen = {commit, ""};
  while (ancestors.size() < limit) {
    ABSL_ASSIGN_OR_RETURN(
        std::string parent,
        database.TextOrEmpty("SELECT parent FROM commits WHERE project = ? AND sha = ?",
                             {project, ancestors.empty() ? commit : ancestors.back()}));
    if (!seen.insert(parent).second) break;
    ancestors.push_back(std::move(parent));
  }
  return ancestors;
}

absl::StatusOr<std::string> FindMergeBase(Database& database, const std::string& project,
                                          const v1::Commit& commit) {
  constexpr size_t kMaxBranchLength = 1000;
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<int64_t> off_trunk,
      database.FindInt("SELECT 1 FROM commits WHERE project = ? AND sha = ? AND branch != trunk",
                       {project, commit.id()}));
  if (!commit.pull_request() && !off_trunk) return commit.parent();
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> ancestors,
                        StoredAncestors(database, project, commit.id(), kMaxBranchLength));
  for (const std::string& ancestor : ancestors) {
    ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> on_trunk,
                          database.FindInt(R"(
        SELECT 1 FROM commits c WHERE project = ?1 AND sha = ?2 AND NOT pull_request
          AND iif(trunk != '', branch = trunk, EXISTS (
            SELECT 1 FROM batches b WHERE b.commit_id = c.id AND (b.branch != ?3 OR ?3 = ''))
            OR EXISTS (SELECT 1 FROM results r WHERE r.commit_id = c.id AND r.job_id IS NULL)))",
                                           {project, ancestor, commit.branch()}));
    if (on_trunk) return ancestor;
  }
  return "";
}

absl::StatusOr<bool> IsMeasured(Database& database, const std::string& project,
                                const std::string& commit) {
  return database.HasRow(
      R"(SELECT 1 FROM commits c WHERE project = ? AND sha = ?
         AND (EXISTS (SELECT 1 FROM batches WHERE commit_id = c.id)
              OR EXISTS (SELECT 1 FROM results WHERE commit_id = c.id)))",
      {project, commit});
}

}  // namespace tandem::store
