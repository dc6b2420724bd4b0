#include "server/store/admin/file_retention.h"

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/status/status_macros.h"
#include "server/store/admin/retention.h"
#include "server/store/automation/schedules.h"
#include "server/store/scheduling/kept_files.h"
#include "server/store/scheduling/specs.h"
#include "tandem/v1/bisect.pb.h"
#include "tandem/v1/client.pb.h"
#include "tandem/v1/source.pb.h"

namespace tandem::store {
namespace {

constexpr int kJobsInStep = 256;
constexpr int kChunksInStep = 32;

// Pairs of a batch and a tree that the batch uses.
using TreesOfBatches = std::set<std::pair<int64_t, std::string>>;

void AddTreesOf(const v1::JobSpec& job, int64_t batch, TreesOfBatches& trees) {
  const v1::Sources& sources = job.sources();
  for (const std::string& tree :
       {job.candidate().tree(), job.baseline().tree(), sources.named_tree(), sources.linked_tree(),
        sources.submitted_tree()}) {
    trees.emplace(batch, tree);
  }
}

absl::Status KeepTrees(Database& database, const TreesOfBatches& trees) {
  for (const auto& [batch, tree] : trees) {
    if (tree.empty()) continue;
    ABSL_RETURN_IF_ERROR(database.Run(
        "INSERT OR REPLACE INTO batch_chunks (batch_id, digest, is_tree) VALUES (?, ?, 1)",
        {batch, tree}));
    ABSL_RETURN_IF_ERROR(MarkAsFolder(database, tree));
  }
  return absl::OkStatus();
}

// Lets the next few jobs' batches keep their chunks. Returns whether there were such jobs.
absl::StatusOr<bool> ScanNextJobs(Database& database) {
  ABSL_ASSIGN_OR_RETURN(
      const auto jobs,
      database.Collect(
          R"(SELECT id, batch_id FROM jobs WHERE id > (SELECT job_id FROM chunk_scan)
                          ORDER BY id LIMIT ?)",
          {kJobsInStep}, [](const Row& row) { return std::pair(row.Int(0), row.Int(1)); }));
  if (jobs.empty()) return false;
  TreesOfBatches trees;
  SpecReader specs(database, BatchOverrides::kNone);
  for (const auto& [job, batch] : jobs) {
    ABSL_ASSIGN_OR_RETURN(const v1::JobSpec spec, specs.Read(job));
    AddTreesOf(spec, batch, trees);
  }
  ABSL_RETURN_IF_ERROR(KeepTrees(database, trees));
  ABSL_RETURN_IF_ERROR(database.Run(
      R"(INSERT OR IGNORE INTO batch_chunks (batch_id, digest, is_tree)
         SELECT batch_id, digest, 0 FROM batch_files WHERE batch_id BETWEEN ? AND ?)",
      {jobs.front().second, jobs.back().second}));
  ABSL_RETURN_IF_ERROR(database.Run("UPDATE chunk_scan SET job_id = ?", {jobs.back().first}));
  return true;
}

// Lets a batch of the next bisection keep the trees of all the commits that the bisection may yet
// run. Returns whether there was a next bisection.
absl::StatusOr<bool> ScanNextBisection(Database& database) {
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<int64_t> bisection,
      database.FindInt(R"(SELECT id FROM bisections WHERE id > (SELECT bisection_id FROM chunk_scan)
                          ORDER BY id LIMIT 1)"));
  if (!bisection) return false;
  TreesOfBatches trees;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT b.batch_id, p.plan FROM bisections b JOIN bisection_plans p ON p.bisection_id = b.id
         WHERE b.id = ? AND b.batch_id IS NOT NULL)",
      {*bisection}, [&](const Row& row) -> absl::Status {
        v1::BisectionPlan plan;
        ABSL_RETURN_IF_ERROR(row.Parse(1, plan));
        for (const v1::Commit& commit : plan.commits()) trees.emplace(row.Int(0), commit.tree());
        for (const v1::JobSpec& job : plan.jobs()) AddTreesOf(job, row.Int(0), trees);
        return absl::OkStatus();
      }));
  ABSL_RETURN_IF_ERROR(KeepTrees(database, trees));
  ABSL_RETURN_IF_ERROR(database.Run("UPDATE chunk_scan SET bisection_id = ?", {*bisection}));
  return true;
}

// Records a use of each schedule's trees. A schedule's other files are in its own row.
absl::Status UseTreesOfSchedules(Database& database, absl::Time now) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> trees, TreesOfSchedules(database));
  for (const std::string& tree : trees) {
    ABSL_ASSIGN_OR_RETURN(const bool is_stored, UseChunk(database, tree, now));
    if (!is_stored) continue;
    ABSL_RETURN_IF_ERROR(MarkAsFolder(database, tree));
  }
  return absl::OkStatus();
}

absl::Status LinkChunk(Database& database, const std::string& folder, const std::string& digest) {
  ABSL_RETURN_IF_ERROR(
      database.Run("INSERT OR IGNORE INTO chunks (digest, use_time) VALUES (?, 0)", {digest}));
  return database.Run(R"(INSERT OR IGNORE INTO chunk_links SELECT f.id, c.id FROM chunks f, chunks c
                         WHERE f.digest = ? AND c.digest = ?)",
                      {folder, digest});
}

// Links a folder to its entries. Returns whether there was a folder to link.
absl::StatusOr<bool> LinkNextFolder(Database& database) {
  ABSL_ASSIGN_OR_RETURN(const std::string digest,
                        database.TextOrEmpty(R"(UPDATE chunks SET folder = 'linked' WHERE id = (
                                                  SELECT min(id) FROM chunks WHERE folder = 'unlinked')
                                                RETURNING digest)",
                                             {}));
  if (digest.empty()) return false;
  ABSL_ASSIGN_OR_RETURN(
      const std::string content,
      database.TextOrEmpty("SELECT content FROM file_contents WHERE digest = ?", {digest}));
  v1::SourceFolder folder;
  // A client can name any chunk as a tree. Workers refuse a chunk that is not a folder.
  if (!folder.ParseFromString(content)) return true;
  for (const v1::SourceEntry& entry : folder.entries()) {
    for (const std::string& piece : entry.chunks()) {
      ABSL_RETURN_IF_ERROR(LinkChunk(database, digest, piece));
    }
    if (entry.folder().empty()) continue;
    ABSL_RETURN_IF_ERROR(LinkChunk(database, digest, entry.folder()));
    ABSL_RETURN_IF_ERROR(MarkAsFolder(database, entry.folder()));
  }
  return true;
}

// Returns whether the batch has a job that has not ended before `oldest`, or belongs to a bisection
// that has not ended.
absl::StatusOr<bool> IsInUse(Database& database, int64_t batch, absl::Time oldest) {
  return database.HasRow(
      R"(SELECT 1 FROM jobs WHERE batch_id = ?1
           AND (status IN ('queued', 'running') OR finish_time >= ?2)
         UNION ALL
         SELECT 1 FROM batches own CROSS JOIN bisections b INDEXED BY bisections_running
         WHERE own.id = ?1 AND b.batch_id IS NOT NULL
           AND (b.batch_id = ?1 OR own.idempotency_key GLOB 'bisection/' || b.public_id || '/*')
         LIMIT 1)",
      {batch, oldest});
}

}  // namespace

absl::StatusOr<std::vector<int64_t>> FilePruningPass::Step(Database& database, absl::Time now) {
  std::vector<int64_t> no_series;
  ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> limit,
                        database.FindInt(R"(SELECT CAST(max(0, ? - days * 86400e6) AS INTEGER)
                                            FROM retention WHERE output = 'files')",
                                         {now}));
  const absl::Time oldest = absl::FromUnixMicros(limit.value_or(0));
  const absl::Time oldest_upload = std::min(oldest, now - kMinChunkLife);
  ABSL_ASSIGN_OR_RETURN(
      const bool has_old_chunk,
      database.HasRow("SELECT 1 FROM chunks WHERE use_time < ? LIMIT 1", {oldest_upload}));
  done_ = !has_old_chunk;
  if (done_) return no_series;
  // A schedule that is added later has just sent its trees.
  if (now - schedules_seen_ > kMinChunkLife / 2) {
    ABSL_RETURN_IF_ERROR(UseTreesOfSchedules(database, now));
    schedules_seen_ = now;
  }
  // Each step first catches up with new work, so that nothing which that work needs is deleted.
  for (const auto catch_up : {ScanNextJobs, ScanNextBisection, LinkNextFolder}) {
    ABSL_ASSIGN_OR_RETURN(const bool was_behind, catch_up(database));
    if (was_behind) return no_series;
  }
  if (!has_seen_batches_) return ReleaseNextBatch(database, oldest);
  ABSL_RETURN_IF_ERROR(DeleteNextChunk(database, oldest_upload));
  return no_series;
}

absl::StatusOr<std::vector<int64_t>> FilePruningPass::ReleaseNextBatch(Database& database,
                                                                       absl::Time oldest) {
  std::vector<int64_t> no_series;
  // Batches are submitted in the order of their ids.
  ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> batch,
                        database.FindInt(R"(SELECT id FROM batches WHERE submit_time < ? AND id = (
                            SELECT min(batch_id) FROM batch_chunks INDEXED BY keeping_batches
                            WHERE kept AND batch_id > ?))",
                                         {oldest, batch_}));
  has_seen_batches_ = !batch;
  if (!batch) return no_series;
  ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> job,
                        database.FindInt("SELECT id FROM jobs WHERE batch_id = ? AND position = ?",
                                         {*batch, position_ + 1}));
  bool is_needed = false;
  if (position_ == 0 || !job) {
    ABSL_ASSIGN_OR_RETURN(is_needed, IsInUse(database, *batch, oldest));
  }
  if (job && !is_needed) {
    ABSL_ASSIGN_OR_RETURN(EvidenceCheck check, CheckEvidence(database, *job));
    if (!check.unexamined.empty()) return std::move(check.unexamined);
    is_needed = check.is_evidence;
    ++position_;
    if (!is_needed) return no_series;
  }
  batch_ = *batch;
  position_ = 0;
  if (is_needed) return no_series;
  ABSL_RETURN_IF_ERROR(
      database.Run("UPDATE batch_chunks SET kept = 0 WHERE batch_id = ?", {*batch}));
  return no_series;
}

absl::Status FilePruningPass::DeleteNextChunk(Database& database, absl::Time oldest) {
  const int64_t start = chunk_;
  std::optional<std::string> unused;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT id, digest, use_time < ?
           AND NOT EXISTS (SELECT 1 FROM chunk_links WHERE chunk_id = c.id)
           AND NOT EXISTS (SELECT 1 FROM batch_chunks WHERE kept AND digest = c.digest)
         FROM chunks c WHERE id < ? ORDER BY id DESC LIMIT ?)",
      {oldest, start, kChunksInStep}, [&](const Row& row) {
        if (unused) return;
        chunk_ = row.Int(0);
        if (row.Int(2) != 0) unused = row.Text(1);
      }));
  if (chunk_ == start) {
    // A deleted folder may have left chunks that this round had already passed.
    done_ = !std::exchange(has_deleted_, false);
    chunk_ = kAfterLastChunk;
  }
  if (!unused) return absl::OkStatus();
  has_deleted_ = true;
  ABSL_RETURN_IF_ERROR(database.Run("DELETE FROM chunks WHERE digest = ?", {*unused}));
  return database.Run("DELETE FROM file_contents WHERE digest = ?", {*unused});
}

}  // namespace tandem::store
