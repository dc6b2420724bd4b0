#include "server/store/automation/webhooks.h"

#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/text/text.h"
#include "server/store/history/selection.h"

namespace tandem::store {
namespace {

absl::StatusOr<v1::ListWebhooksResponse> WebhooksWhere(Database& database,
                                                       std::string_view condition, Params params) {
  v1::ListWebhooksResponse list;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      absl::StrCat(
          R"(SELECT name, project, origin, events, added_by, delivered, dropped, last_error,
                             retry_time, (SELECT count(*) FROM outbox WHERE webhook = name)
                      FROM webhooks WHERE url != '' AND )",
          condition),
      params, [&](const Row& row) {
        v1::Webhook& webhook = *list.add_webhooks();
        webhook.set_name(row.Text(0));
        webhook.set_project(row.Text(1));
        webhook.set_origin(row.Text(2));
        const std::vector<std::string> events = absl::StrSplit(row.Text(3), ',');
        webhook.mutable_events()->Assign(events.begin(), events.end());
        webhook.set_added_by(row.Text(4));
        webhook.set_delivered(row.Int(5));
        webhook.set_dropped(row.Int(6));
        webhook.set_last_error(row.Text(7));
        webhook.set_pending(row.Int(9));
        if (row.Int(8) > 0 && webhook.pending() > 0) webhook.set_retry_time(row.Int(8));
        return absl::OkStatus();
      }));
  return list;
}

absl::Status NoSuchWebhook(const std::string& name) {
  return absl::NotFoundError(absl::StrCat("there is no webhook '", Printable(name), "'"));
}

}  // namespace

absl::StatusOr<v1::ListWebhooksResponse> ListWebhooks(Database& database) {
  return WebhooksWhere(database, "true ORDER BY name", {});
}

absl::StatusOr<v1::Webhook> GetWebhook(Database& database, const std::string& name) {
  ABSL_ASSIGN_OR_RETURN(const auto found, WebhooksWhere(database, "name = ?", {name}));
  if (found.webhooks().empty()) return NoSuchWebhook(name);
  return found.webhooks(0);
}

absl::StatusOr<std::string> UrlOfWebhook(Database& database, const std::string& name) {
  std::string url;
  ABSL_RETURN_IF_ERROR(
      database.ForEach("SELECT url FROM webhooks WHERE name = ?", {name}, [&](const Row& row) {
        url = row.Text(0);
        return absl::OkStatus();
      }));
  if (url.empty()) return NoSuchWebhook(name);
  return url;
}

absl::StatusOr<bool> InsertWebhook(Database& database, const v1::Webhook& webhook,
                                   const std::string& url) {
  const std::string events = absl::StrJoin(webhook.events(), ",");
  ABSL_ASSIGN_OR_RETURN(
      const std::optional<int64_t> same,
      database.FindInt(
          "SELECT (url, project, events) = (?, ?, ?) FROM webhooks WHERE name = ? AND url != ''",
          {url, webhook.project(), events, webhook.name()}));
  if (same == 1) return false;
  if (same) {
    return absl::AlreadyExistsError(
        absl::StrCat("there is another webhook '", webhook.name(), "'; remove it first"));
  }
  ABSL_RETURN_IF_ERROR(database.Run(
      R"(INSERT OR REPLACE INTO webhooks (name, url, origin, project, events, added_by)
         VALUES (?, ?, ?, ?, ?, ?))",
      {webhook.name(), url, webhook.origin(), webhook.project(), events, webhook.added_by()}));
  ABSL_RETURN_IF_ERROR(database.Run(
      R"(INSERT OR IGNORE INTO awaited_batches
         SELECT batch_id FROM jobs INDEXED BY jobs_unfinished WHERE status IN ('queued', 'running'))"));
  return true;
}

absl::Status RemoveWebhook(Database& database, const std::string& name) {
  ABSL_RETURN_IF_ERROR(database.Run("DELETE FROM outbox WHERE webhook = ?", {name}));
  return database.Run("UPDATE webhooks SET url = '' WHERE name = ?", {name});
}

absl::StatusOr<std::vector<std::string>> DueWebhooks(Database& database, absl::Time now) {
  std::vector<std::string> names;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT name FROM webhooks
         WHERE retry_time <= ? AND EXISTS (SELECT 1 FROM outbox WHERE webhook = name))",
      {now}, [&](const Row& row) {
        names.push_back(row.Text(0));
        return absl::OkStatus();
      }));
  return names;
}

absl::StatusOr<std::optional<OutgoingMessage>> NextMessage(Database& database,
                                                           const std::string& webhook,
                                                           absl::Time now) {
  std::optional<OutgoingMessage> message;
  ABSL_RETURN_IF_ERROR(database.ForEach(
      R"(SELECT o.id, w.url, o.body, o.time, w.failures
         FROM webhooks w JOIN outbox o ON o.webhook = w.name
         WHERE w.name = ? AND w.retry_time <= ? ORDER BY o.id LIMIT 1)",
      {webhook, now}, [&](const Row& row) {
        message = OutgoingMessage{.id = row.Int(0),
                                  .webhook = webhook,
                                  .url = row.Text(1),
                                  .body = row.Text(2),
                                  .time = absl::FromUnixMicros(row.Int(3)),
                                  .failures = row.Int(4)};
        return absl::OkStatus();
      }));
  return message;
}

absl::Status SettleMessage(Database& database, const OutgoingMessage& message,
                           const std::string& error) {
  // A restore may have given its id to another.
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

absl::Status PostponeMessage(Database& database, const OutgoingMessage& message,
                             const std::string& error, absl::Time until) {
  return database.Run(R"(UPDATE webhooks SET failures = failures + 1, retry_time = ?, last_error = ?
                         WHERE name = ? AND EXISTS (SELECT 1 FROM outbox WHERE id = ?))",
                      {until, error, message.webhook, message.id});
}

absl::Status DropMessagesBefore(Database& database, const std::string& webhook, absl::Time time) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<int64_t> dropped,
                        ListKeys(database,
                                 R"(DELETE FROM outbox WHERE time < ? AND id IN (
                    SELECT id FROM outbox WHERE webhook = ? ORDER BY id LIMIT 1000) RETURNING id)",
                                 {time, webhook}));
  return database.Run("UPDATE webhooks SET dropped = dropped + ? WHERE name = ?",
                      {dropped.size(), webhook});
}

}  // namespace tandem::store
