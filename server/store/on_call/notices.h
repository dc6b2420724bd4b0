// Incidents and unstable marks. A project is named in full, and what is added has been checked.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "server/store/database/sqlite.h"
#include "tandem/v1/notice.pb.h"

namespace tandem::store {

// Each list is oldest first.
absl::StatusOr<std::vector<v1::Incident>> OpenIncidents(Database& database,
                                                        const std::string& project);
absl::StatusOr<std::vector<v1::Incident>> RecentIncidents(Database& database,
                                                          const std::string& project);
absl::StatusOr<std::vector<v1::UnstableMark>> ActiveUnstableMarks(Database& database,
                                                                  const std::string& project,
                                                                  absl::Time now);
absl::StatusOr<std::vector<v1::UnstableMark>> RecentUnstableMarks(Database& database,
                                                                  const std::string& project);

// These audit what they change, and are specified like the RPCs of their names.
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
