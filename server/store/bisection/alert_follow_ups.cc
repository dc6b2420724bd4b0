#include "server/store/bisection/alert_follow_ups.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "core/history/confirmation.h"
#include "server/store/history/selection.h"

namespace tandem::store {
namespace {

// The change detector may misplace a change by this many measured commits.
constexpr int kMaxDetectorError = 2;

// An SQL condition: the commit `c` is within the bounds of the row `b`.
constexpr std::string_view kWithinBounds =
    R"(c.sort_time > (SELECT sort_time FROM commits WHERE id = b.after_commit_id)
       AND c.sort_time <= (SELECT sort_time FROM commits WHERE id = b.last_commit_id))";

// Returns the non-improvements that match `condition`, which is on the change `x` and commit `c`.
absl::StatusOr<std::vector<StoredChange>> ChangesWhere(Database& database,
                                                       std::string_view condition, Params params) {
  std::vector<StoredChange> changes;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      absl::StrCat(R"(SELECT c.project, c.id, x.previous_commit_id,
                             coalesce(x.last_commit_id, c.id), x.series_id, x.detail
                      FROM commits c CROSS JOIN marked_or_open_changes x ON x.commit_id = c.id
                      WHERE )",
                   condition, " ORDER BY c.sort_time, c.id, x.series_id, x.metric"),
      params, [&](const Row& row) -> absl::Status {
        StoredChange stored{row.Text(0), row.Int(1), row.Int(2), row.Int(3)};
        ABSL_RETURN_IF_ERROR(row.Parse(5, stored.change));
        if (stored.change.has_regression() && !stored.change.regression()) return absl::OkStatus();
        stored.change.mutable_series()->set_id(row.Int(4));
        ABSL_RETURN_IF_ERROR(AddFollowUpResults(database, stored.commit, stored.change));
        changes.push_back(std::move(stored));
        return absl::OkStatus();
      }));
  return changes;
}

// An SQL condition: the commit `c` is from time ?1 on. Listing the projects lets it use an index.
constexpr std::string_view kRecent =
    "c.project IN (SELECT DISTINCT project FROM series) AND c.sort_time >= ?1";

void CopyResult(const v1::Bisection& bisection, bool is_full_bisection, v1::Change& change) {
  if (is_full_bisection) {
    change.set_bisection_id(bisection.id());
    change.set_bisection_summary(bisection.summary());
    change.set_culprit(bisection.culprit().id());
  }
  const bool running = bisection.state() == v1::BISECTION_STATE_RUNNING;
  const bool confirmed = bisection.symptom() == v1::SYMPTOM_SLOWDOWN &&
                         (bisection.state() == v1::BISECTION_STATE_FOUND ||
                          bisection.state() == v1::BISECTION_STATE_RANGE);
  if (confirmed || bisection.state() == v1::BISECTION_STATE_NOT_REPRODUCED) {
    change.set_confirmation(confirmed ? kConfirmed : kNotReproduced);
    *change.mutable_paired_slowdown_percent() = bisection.total_slowdown_percent();
  } else if (running && change.confirmation() == kUnconfirmed) {
    change.set_confirmation(kConfirming);
  }
}

}  // namespace

absl::Status AddFollowUpResults(Database& database, CommitKey commit, v1::Change& change) {
  if (!SlowdownOf(change)) return absl::OkStatus();
  change.set_confirmation(kUnconfirmed);
  return database.ForEach(
      absl::StrCat(R"(SELECT b.detail, b.origin != 'confirmation' FROM bisections b, commits c
                      WHERE b.series_id = ? AND c.id = ? AND )",
                   kWithinBounds, " ORDER BY b.id"),
      {change.series().id(), commit}, [&](const Row& row) -> absl::Status {
        v1::Bisection bisection;
        ABSL_RETURN_IF_ERROR(row.Parse(0, bisection));
        CopyResult(bisection, row.Int(1) != 0, change);
        return absl::OkStatus();
      });
}

absl::StatusOr<std::vector<StoredChange>> UnannouncedChanges(Database& database, absl::Time since) {
  return ChangesWhere(database,
                      absl::StrCat(kRecent, R"( AND NOT EXISTS (
                        SELECT 1 FROM announced_changes b WHERE b.series_id = x.series_id
                        AND (b.commit_id = c.id OR )",
                                   kWithinBounds, ")) AND x.state = 1"),
                      {since});
}

absl::StatusOr<std::vector<StoredChange>> ChangesAt(Database& database, CommitKey commit,
                                                    const std::string& model) {
  return ChangesWhere(database,
                      "c.id = ? AND (SELECT model FROM series WHERE id = x.series_id) GLOB ?",
                      {commit, GlobPattern(model)});
}

absl::StatusOr<std::vector<StoredChange>> ConfirmedChangesToBisect(Database& database,
                                                                   absl::Time since) {
  ABSL_ASSIGN_OR_RETURN(std::vector<StoredChange> changes,
                        ChangesWhere(database, absl::StrCat(kRecent, R"(
        AND x.series_id IN (SELECT series_id FROM bisections WHERE origin = 'confirmation')
        AND NOT EXISTS (SELECT 1 FROM bisections
                        WHERE alert_commit_id = c.id AND origin != 'confirmation')
        AND x.state = 1)"),
                                     {since}));
  std::erase_if(changes, [](const StoredChange& stored) {
    return stored.change.confirmation() != kConfirmed || !stored.change.bisection_id().empty();
  });
  return changes;
}

absl::StatusOr<ChangeBounds> BoundsOf(Database& database, const StoredChange& stored) {
  const int64_t series = stored.change.series().id();
  ABSL_ASSIGN_OR_RETURN(
      const std::vector<CommitKey> trend,
      database.ListInts(absl::StrCat(R"(SELECT c.id FROM current_results r
                               CROSS JOIN commits c ON c.id = r.commit_id
                               CROSS JOIN series s ON s.id = r.series_id
                               WHERE r.series_id = ? AND r.status = 'ok' AND c.sha != '' AND NOT )",
                                     kOutOfTrend, " GROUP BY c.id ORDER BY c.sort_time, c.id"),
                        {series}));
  ABSL_ASSIGN_OR_RETURN(
      const std::vector<CommitKey> change_commits,
      database.ListInts("SELECT commit_id FROM changes WHERE series_id = ? AND metric = ?",
                        {series, stored.change.metric()}));
  const auto is_change = [&](CommitKey key) {
    return std::ranges::find(change_commits, key) != change_commits.end();
  };
  auto after = std::ranges::find(trend, stored.previous);
  auto last = std::ranges::find(trend, stored.last);
  if (after == trend.end() || last == trend.end()) {
    return ChangeBounds{stored.commit, stored.previous, stored.last};
  }
  for (int i = 0; i < kMaxDetectorError; ++i) {
    if (after != trend.begin() && !is_change(*after)) --after;
    if (last + 1 != trend.end() && !is_change(last[1])) ++last;
  }
  return ChangeBounds{stored.commit, *after, *last};
}

absl::StatusOr<Confirmations> ConfirmationsAt(Database& database, CommitKey commit) {
  Confirmations found;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      "SELECT state, alert_slowdown FROM bisections WHERE alert_commit_id = ? AND origin = ?",
      {commit, kOriginConfirmation}, [&](const Row& row) {
        ++found.count;
        if (row.Int(0) == v1::BISECTION_STATE_RUNNING) ++found.running;
        if (row.Int(0) == v1::BISECTION_STATE_NOT_REPRODUCED) ++found.not_reproduced;
        found.largest_slowdown = std::max(found.largest_slowdown, row.Real(1));
      }));
  return found;
}

absl::StatusOr<bool> WasAnnounced(Database& database, CommitKey commit) {
  return database.HasRow("SELECT 1 FROM announced_changes WHERE commit_id = ? LIMIT 1", {commit});
}

absl::Status RecordAnnounced(Database& database, int64_t series, const ChangeBounds& bounds) {
  return database.Run("INSERT OR IGNORE INTO announced_changes VALUES (?, ?, ?, ?)",
                      {series, bounds.commit, bounds.after, bounds.last});
}

}  // namespace tandem::store
