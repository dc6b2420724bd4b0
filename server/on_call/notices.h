// Implements the calls of OnCallService that list and change incidents and unstable marks.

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

// Each Apply must run inside a transaction.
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
