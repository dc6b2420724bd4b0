#include "server/store/scheduling/outputs.h"

#include <algorithm>

#include "absl/status/status_macros.h"

namespace tandem::store {

absl::Status AppendOutput(Database& database, const Attempt& attempt,
                          const v1::AttemptOutput& output) {
  constexpr size_t kMaxPieceBytes = size_t{256} << 10;
  // A worker sends far less, because it keeps only the start and the end of a long log.
  constexpr uint64_t kMaxLogBytes = uint64_t{16} << 20;
  for (const v1::PairSamples& pair : output.samples()) {
    ABSL_RETURN_IF_ERROR(database.Run("INSERT OR IGNORE INTO samples VALUES (?, ?, ?)",
                                      {attempt.key, pair.pair(), pair}));
  }
  if (output.log().empty()) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(
      uint64_t end,
      database.GetInt("SELECT coalesce(max(end_offset), 0) FROM log_pieces WHERE attempt_id = ?",
                      {attempt.key}));
  std::string_view log = output.log();
  if (end > output.log_offset()) log.remove_prefix(std::min(end - output.log_offset(), log.size()));
  log = log.substr(0, kMaxLogBytes - std::min(end, kMaxLogBytes));
  while (!log.empty()) {
    const std::string_view piece = log.substr(0, kMaxPieceBytes);
    log.remove_prefix(piece.size());
    end += piece.size();
    ABSL_RETURN_IF_ERROR(
        database.Run("INSERT INTO log_pieces VALUES (?, ?, ?)", {attempt.key, end, Blob{piece}}));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadLog(Database& database, JobKey job, uint32_t attempt,
                                    uint64_t offset) {
  return database.TextOrEmpty(
      R"(SELECT substr(l.data, ?3 - l.end_offset)
         FROM attempts a JOIN log_pieces l ON l.attempt_id = a.id
         WHERE a.job_id = ?1 AND a.number = ?2 AND l.end_offset > ?3
         ORDER BY l.end_offset LIMIT 1)",
      {job, attempt, offset});
}

absl::StatusOr<v1::GetSamplesResponse> LatestSamples(Database& database, JobKey job) {
  v1::GetSamplesResponse response;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT s.data FROM jobs j
         JOIN attempts a ON a.job_id = j.id AND a.number = j.attempts
         JOIN samples s ON s.attempt_id = a.id
         WHERE j.id = ? ORDER BY s.pair)",
      {job}, [&](const Row& row) { return row.Parse(0, *response.add_pairs()); }));
  return response;
}

absl::Status InsertArtifacts(Database& database, const Attempt& attempt,
                             const v1::FinishAttemptRequest& finished) {
  for (const v1::Artifact& artifact : finished.artifacts()) {
    ABSL_RETURN_IF_ERROR(database.Run("INSERT OR IGNORE INTO artifacts VALUES (?, ?, ?)",
                                      {attempt.key, artifact.name(), Blob{artifact.content()}}));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::GetArtifactsResponse> LatestArtifacts(Database& database, JobKey job) {
  v1::GetArtifactsResponse response;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT f.name, f.content FROM jobs j
         JOIN attempts a ON a.job_id = j.id AND a.number = j.attempts
         JOIN artifacts f ON f.attempt_id = a.id
         WHERE j.id = ? ORDER BY f.name)",
      {job}, [&](const Row& row) {
        v1::Artifact& artifact = *response.add_artifacts();
        artifact.set_name(row.Text(0));
        artifact.set_content(row.Text(1));
      }));
  return response;
}

}  // namespace tandem::store
