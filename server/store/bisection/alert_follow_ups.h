// What has been done about alerts: their confirmations, their searches and their announcement.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "server/store/bisection/bisections.h"
#include "tandem/v1/history.pb.h"

namespace tandem::store {

// Fills in the confirmation and the search of a change that has its series.
absl::Status AddInquiries(Database& database, CommitKey commit, v1::Change& change);

// A row of the table of changes.
struct StoredChange {
  std::string project;
  CommitKey commit = 0;
  CommitKey previous = 0;
  // The end of a drift, or else `commit`.
  CommitKey last = 0;
  // Of the commits and the series, it has only the series' id.
  v1::Change change;
};

// Open changes that are not for the better and have not been announced, oldest commit first, with
// their inquiries.
absl::StatusOr<std::vector<StoredChange>> UnannouncedChanges(Database& database, absl::Time since);

// Those at one commit, of the models that match.
absl::StatusOr<std::vector<StoredChange>> ChangesAt(Database& database, CommitKey commit,
                                                    const std::string& model);

// Open changes that a confirmation has upheld, of alerts that have had no search.
absl::StatusOr<std::vector<StoredChange>> ConfirmedChangesWithoutSearch(Database& database,
                                                                        absl::Time since);

// The detector may be a point or two off, so the bounds are that much wider, short of other
// changes.
absl::StatusOr<ChangePlace> PlaceOf(Database& database, const StoredChange& stored);

// The confirmations that were begun for the alert at one commit.
struct Confirmations {
  int count = 0;
  int running = 0;
  int refuted = 0;
  double largest_slowdown = 0;
};

absl::StatusOr<Confirmations> ConfirmationsAt(Database& database, CommitKey commit);

absl::StatusOr<bool> WasAnnounced(Database& database, CommitKey commit);
absl::Status RecordAnnounced(Database& database, int64_t series, const ChangePlace& place);

}  // namespace tandem::store
