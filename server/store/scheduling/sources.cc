#include "server/store/scheduling/sources.h"

#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "core/text/text.h"
#include "tandem/v1/job.pb.h"

namespace tandem::store {

absl::Status PutChunk(Database& database, const std::string& digest, std::string_view content) {
  return database.Run("INSERT OR IGNORE INTO file_contents VALUES (?, ?)", {digest, Blob{content}});
}

absl::StatusOr<bool> HasChunk(Database& database, const std::string& digest) {
  return database.HasRow("SELECT 1 FROM file_contents WHERE digest = ?", {digest});
}

absl::StatusOr<std::string> GetChunk(Database& database, const std::string& digest) {
  std::optional<std::string> content;
  ABSL_RETURN_IF_ERROR(database.ForEach("SELECT content FROM file_contents WHERE digest = ?",
                                        {digest}, [&](const Row& row) { content = row.Text(0); }));
  if (content) return *std::move(content);
  return absl::NotFoundError(
      absl::StrCat("the coordinator has no chunk '", Printable(digest.substr(0, 64)), "'"));
}

absl::StatusOr<std::string> FindTree(Database& database, const std::string& project,
                                     const std::string& commit) {
  std::string tree;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT j.spec FROM commits c JOIN batches b ON b.commit_id = c.id
         JOIN jobs j ON j.batch_id = b.id AND j.position = 1
         WHERE c.project = ? AND c.sha = ? ORDER BY b.id)",
      {project, commit}, [&](const Row& row) -> absl::Status {
        v1::JobSpec job;
        ABSL_RETURN_IF_ERROR(row.Parse(0, job));
        if (job.purpose().empty() && !job.sources().uncommitted() &&
            !job.candidate().tree().empty()) {
          tree = job.candidate().tree();
        }
        return absl::OkStatus();
      }));
  return tree;
}

}  // namespace tandem::store
