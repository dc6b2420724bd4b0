// Queries and records the follow-up of alerts: confirmation, bisection and announcement.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "server/store/bisection/bisections.h"
#include "tandem/v1/history.pb.h"

namespace tandem::store {

// Fills in a change's confirmation and bisection fields. The change must have its series' id.
absl::Status AddFollowUpResults(Database& database, CommitKey commit, v1::Change& change);

// A row of the table of changes.
struct StoredChange {
  std::string project;
  CommitKey commit = 0;
  CommitKey previous = 0;
  // The last commit of a gradual change, or else the same as `commit`.
  CommitKey last = 0;
  // The change without its commits, and with only the id of its series.
  v1::Change change;
};

// Returns the open, unannounced changes that are not improvements, oldest commit first. Their
// confirmation and bisection fields are filled in.
absl::StatusOr<std::vector<StoredChange>> UnannouncedChanges(Database& database, absl::Time since);

// Returns the changes at one commit that are not improvements, for models that match the glob.
absl::StatusOr<std::vector<StoredChange>> ChangesAt(Database& database, CommitKey commit,
                                                    const std::string& model);

// Returns the open changes that a paired run has confirmed, and whose alert was never bisected.
absl::StatusOr<std::vector<StoredChange>> ConfirmedChangesToBisect(Database& database,
                                                                   absl::Time since);

// Returns a change's bounds. They reach two measured commits further on each side, because the
// change detector may be that far off, but they never cross another change.
absl::StatusOr<ChangeBounds> BoundsOf(Database& database, const StoredChange& stored);

// Counts of the confirmations that were started for the alert at one commit.
struct Confirmations {
  int count = 0;
  int running = 0;
  int not_reproduced = 0;
  double largest_slowdown = 0;
};

absl::StatusOr<Confirmations> ConfirmationsAt(Database& database, CommitKey commit);

absl::StatusOr<bool> WasAnnounced(Database& database, CommitKey commit);
absl::Status RecordAnnounced(Database& database, int64_t series, const ChangeBounds& bounds);

}  // namespace tandem::store
