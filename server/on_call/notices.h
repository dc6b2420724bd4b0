// The calls of OnCallService about incidents and unstable marks, with `now` for the clock.

#pragma once

#include <string>

#include "absl/time/time.h"
#include "server/store/database/sqlite.h"
#include "tandem/v1/on_call.pb.h"

namespace tandem::notices {

absl::StatusOr<v1::ListUnstableMarksResponse> Answer(Database& database,
                                                     const v1::ListUnstableMarksRequest& request,
                                                     absl::Time now);
absl::StatusOr<v1::ListIncidentsResponse> Answer(Database& database,
                                                 const v1::ListIncidentsRequest& request);

// These need a transaction.
absl::StatusOr<v1::AddUnstableMarkResponse> Apply(Database& database,
                                                  const v1::AddUnstableMarkRequest& request,
                                                  const std::string& actor, absl::Time now);
absl::StatusOr<v1::RemoveUnstableMarkResponse> Apply(Database& database,
                                                     const v1::RemoveUnstableMarkRequest& request,
                                                     const std::string& actor, absl::Time now);
absl::StatusOr<v1::OpenIncidentResponse> Apply(Database& database,
                                               const v1::OpenIncidentRequest& request,
                                               const std::string& actor, absl::Time now);
absl::StatusOr<v1::CloseIncidentResponse> Apply(Database& database,
                                                const v1::CloseIncidentRequest& request,
                                                const std::string& actor, absl::Time now);

}  // namespace tandem::notices
