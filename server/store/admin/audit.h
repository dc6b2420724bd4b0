// Who did what. Entries are only ever added.

#pragma once

#include <string_view>

#include "server/store/database/sqlite.h"

namespace tandem {
namespace v1 {
class ListAuditRequest;
class ListAuditResponse;
}  // namespace v1

namespace store {

// Call it in the transaction that does the thing.
absl::Status Audit(Database& database, std::string_view actor, std::string_view action,
                   std::string_view subject, std::string_view detail = "");

absl::StatusOr<v1::ListAuditResponse> ListAudit(Database& database,
                                                const v1::ListAuditRequest& request);

}  // namespace store
}  // namespace tandem
