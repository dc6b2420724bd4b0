// Stores incidents and unstable marks. Callers check their input, and fill in the default project.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "server/store/database/sqlite.h"
#include "tandem/v1/notice.pb.h"

namespace tandem::store {

// Each of these lists is sorted oldest first.
absl::StatusOr<std::vector<v1::Incident>> OpenIncidents(Database& database,
                                                        const std::string& project);
absl::StatusOr<std::vector<v1::Incident>> RecentIncidents(Database& database,
                                                          const std::string& project);
absl::StatusOr<std::vector<v1::UnstableMark>> ActiveUnstableMarks(Database& database,
                                                                  const std::string& project,
                                                                  absl::Time now);
absl::StatusOr<std::vector<v1::UnstableMark>> RecentUnstableMarks(Database& database,
                                                                  const std::string& project);

// These four behave like the RPCs of the same names, and add their changes to the audit trail.
absl::StatusOr<v1::Incident> OpenIncident(Database& database, const std::string& project,
                                          const v1::Incident& incident);
absl::StatusOr<v1::Incident> CloseIncident(Database& database, const std::string& project,
                                           int64_t id, const std::string& actor, absl::Time now);
absl::StatusOr<v1::UnstableMark> AddUnstableMark(Database& database, const std::string& project,
                                                 v1::UnstableMark mark);
absl::StatusOr<v1::UnstableMark> RemoveUnstableMark(Database& database, const std::string& project,
                                                    int64_t id, const std::string& actor,
                                                    absl::Time now);

}  // namespace tandem::store
