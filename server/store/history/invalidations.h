// Stores invalidations. Each is written in many transactions, and takes effect once it is active.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/store/database/sqlite.h"
#include "tandem/v1/history.pb.h"

namespace tandem::store {

struct ResultsInScope {
  std::vector<int64_t> results;
  std::vector<int64_t> series;
};

absl::StatusOr<ResultsInScope> FindResultsInScope(Database& database, const std::string& project,
                                                  const v1::InvalidationScope& scope);

// Returns the invalidation that an earlier request with this id made, if any.
absl::StatusOr<std::optional<v1::Invalidation>> FindInvalidation(Database& database,
                                                                 const std::string& project,
                                                                 const std::string& request_id);

// Inserts an unfinished invalidation, and returns its id.
absl::StatusOr<int64_t> BeginInvalidation(Database& database, const std::string& project,
                                          const std::string& request_id,
                                          const v1::Invalidation& invalidation,
                                          const std::vector<int64_t>& series);
absl::Status AddInvalidResults(Database& database, int64_t id, std::span<const int64_t> results);
absl::StatusOr<v1::Invalidation> SetInvalidationActive(Database& database,
                                                       const std::string& project, int64_t id,
                                                       bool active);

absl::StatusOr<v1::ListInvalidationsResponse> ListInvalidations(Database& database,
                                                                const std::string& project);

}  // namespace tandem::store
