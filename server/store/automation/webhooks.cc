#include "server/store/automation/webhooks.h"

#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/text/text.h"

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
  ABSL_ASSIGN_OR_RETURN(std::string url,
                        database.TextOrEmpty("SELECT url FROM webhooks WHERE name = ?", {name}));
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
        absl::StrCat("a different webhook named '", webhook.name(), "' exists; remove it first"));
  }
  ABSL_RETURN_IF_ERROR(database.Run(
      R"(INSERT OR REPLACE INTO webhooks (name, url, origin, project, events, added_by)
         VALUES (?, ?, ?, ?, ?, ?))",
      {webhook.name(), url, webhook.origin(), webhook.project(), events, webhook.added_by()}));
  // Await the batches that are already running. The index holds only unfinished jobs.
  ABSL_RETURN_IF_ERROR(database.Run(
      R"(INSERT OR IGNORE INTO awaited_batches
         SELECT batch_id FROM jobs INDEXED BY jobs_unfinished
         WHERE status IN ('queued', 'running'))"));
  return true;
}

absl::Status RemoveWebhook(Database& database, const std::string& name) {
  ABSL_RETURN_IF_ERROR(database.Run("DELETE FROM outbox WHERE webhook = ?", {name}));
  return database.Run("UPDATE webhooks SET url = '' WHERE name = ?", {name});
}

}  // namespace tandem::store
