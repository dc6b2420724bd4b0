#include "server/store/automation/outbox.h"

#include "absl/status/status_macros.h"
#include "absl/time/clock.h"
#include "base/ids.h"

namespace tandem::store {

absl::Status QueueMessage(Database& database, const WebhookMessage& message) {
  return database.Run(
      R"(INSERT INTO outbox (webhook, time, body) SELECT name, ?, ? FROM webhooks
         WHERE url != '' AND project IN ('', ?) AND instr(events, ?))",
      {absl::Now(), WebhookBody(message, RandomId(20)), message.project, message.event});
}

absl::StatusOr<std::vector<std::string>> DueWebhooks(Database& database, absl::Time now) {
  return database.Collect(
      R"(SELECT name FROM webhooks
         WHERE retry_time <= ? AND EXISTS (SELECT 1 FROM outbox WHERE webhook = name))",
      {now}, [](const Row& row) { return row.Text(0); });
}

absl::StatusOr<std::optional<QueuedMessage>> NextMessage(Database& database,
                                                         const std::string& webhook,
                                                         absl::Time now) {
  std::optional<QueuedMessage> message;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT o.id, w.url, o.body, o.time, w.failures
         FROM webhooks w JOIN outbox o ON o.webhook = w.name
         WHERE w.name = ? AND w.retry_time <= ? ORDER BY o.id LIMIT 1)",
      {webhook, now}, [&](const Row& row) {
        message = QueuedMessage{.id = row.Int(0),
                                .webhook = webhook,
                                .url = row.Text(1),
                                .body = row.Text(2),
                                .time = absl::FromUnixMicros(row.Int(3)),
                                .failures = row.Int(4)};
      }));
  return message;
}

absl::Status FinishMessage(Database& database, const QueuedMessage& message,
                           const std::string& error) {
  // Match the body too, because a restore may have given the id to another message.
  ABSL_ASSIGN_OR_RETURN(const std::optional<int64_t> found,
                        database.FindInt("DELETE FROM outbox WHERE id = ? AND body = ? RETURNING 1",
                                         {message.id, message.body}));
  if (!found) return absl::OkStatus();
  return database.Run(
      R"(UPDATE webhooks SET delivered = delivered + (?1 = ''), dropped = dropped + (?1 != ''),
                             failures = 0, retry_time = 0, last_error = ?1
         WHERE name = ?2)",
      {error, message.webhook});
}

absl::Status PostponeMessage(Database& database, const QueuedMessage& message,
                             const std::string& error, absl::Time until) {
  return database.Run(R"(UPDATE webhooks SET failures = failures + 1, retry_time = ?, last_error = ?
                         WHERE name = ? AND EXISTS (SELECT 1 FROM outbox WHERE id = ?))",
                      {until, error, message.webhook, message.id});
}

absl::Status DropMessagesBefore(Database& database, const std::string& webhook, absl::Time time) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> dropped,
                        database.ListInts(
                            R"(DELETE FROM outbox WHERE time < ? AND id IN (
             SELECT id FROM outbox WHERE webhook = ? ORDER BY id LIMIT 1000) RETURNING id)",
                            {time, webhook}));
  return database.Run("UPDATE webhooks SET dropped = dropped + ? WHERE name = ?",
                      {dropped.size(), webhook});
}

}  // namespace tandem::store
