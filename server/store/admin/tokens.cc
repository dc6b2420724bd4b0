#include "server/store/admin/tokens.h"

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"

namespace tandem::store {

absl::StatusOr<bool> InsertToken(Database& database, const v1::CreateTokenRequest& request) {
  return database.HasRow(
      R"(INSERT INTO tokens (hash, name, role, create_time) VALUES (?, ?, ?, ?)
         ON CONFLICT DO NOTHING RETURNING 1)",
      {request.hash(), request.name(), request.role(), absl::Now()});
}

absl::Status RevokeToken(Database& database, const std::string& hash) {
  return database.Run("UPDATE tokens SET revoke_time = ? WHERE hash = ?", {absl::Now(), hash});
}

absl::StatusOr<std::map<std::string, v1::Token>> TokensByHash(Database& database) {
  std::map<std::string, v1::Token> tokens;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      "SELECT hash, substr(hash, 1, 12), name, role, create_time, revoke_time FROM tokens", {},
      [&](const Row& row) {
        v1::Token& token = tokens[row.Text(0)];
        token.set_id(row.Text(1));
        token.set_name(row.Text(2));
        token.set_role(row.Text(3));
        *token.mutable_create_time() = row.Timestamp(4);
        if (!row.IsNull(5)) {
          *token.mutable_revoke_time() = row.Timestamp(5);
        }
      }));
  return tokens;
}

}  // namespace tandem::store
