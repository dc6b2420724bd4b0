#include "server/store/admin/audit.h"

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "core/text/text.h"
#include "tandem/v1/admin.pb.h"

namespace tandem::store {

absl::Status Audit(Database& database, std::string_view actor, std::string_view action,
                   std::string_view subject, std::string_view detail) {
  constexpr size_t kMaxDetailBytes = 8192;
  return database.Run(
      "INSERT INTO audit (time, actor, action, subject, detail) VALUES (?, ?, ?, ?, ?)",
      {absl::Now(), actor, action, subject, ToValidUtf8(detail.substr(0, kMaxDetailBytes))});
}

absl::StatusOr<v1::ListAuditResponse> ListAudit(Database& database,
                                                const v1::ListAuditRequest& request) {
  v1::ListAuditResponse page;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT id, time, actor, action, subject, detail FROM audit
         WHERE id < ?1 AND ?2 IN ('', actor) AND ?3 IN ('', action) AND ?4 IN ('', subject)
         ORDER BY id DESC LIMIT 200)",
      {request.before() == 0 ? INT64_MAX : request.before(), request.actor(), request.action(),
       request.subject()},
      [&](const Row& row) {
        v1::AuditEntry& entry = *page.add_entries();
        entry.set_id(row.Int(0));
        *entry.mutable_time() = row.Timestamp(1);
        entry.set_actor(row.Text(2));
        entry.set_action(row.Text(3));
        entry.set_subject(row.Text(4));
        entry.set_detail(row.Text(5));
      }));
  return page;
}

}  // namespace tandem::store
