// Stores the audit trail, which records who did what. Entries are never changed or removed.

#pragma once

#include <string_view>

#include "server/store/database/sqlite.h"

namespace tandem {
namespace v1 {
class ListAuditRequest;
class ListAuditResponse;
}  // namespace v1

namespace store {

// Adds an entry. Call this in the transaction that performs the action.
absl::Status Audit(Database& database, std::string_view actor, std::string_view action,
                   std::string_view subject, std::string_view detail = "");

absl::StatusOr<v1::ListAuditResponse> ListAudit(Database& database,
                                                const v1::ListAuditRequest& request);

}  // namespace store
}  // namespace tandem
