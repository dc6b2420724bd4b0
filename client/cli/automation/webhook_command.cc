// `tandem webhook`: adds, lists, tests and removes the URLs that a server posts events to.

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "client/cli/command.h"
#include "client/cli/connection/connection.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output.h"
#include "client/cli/output/table.h"
#include "client/cli/subcommand_group.h"
#include "core/text/display.h"
#include "tandem/v1/automation.grpc.pb.h"

namespace tandem {
namespace {

using Stub = v1::AutomationService::Stub;

struct WebhookArgs {
  std::string name;
  std::string url;
  std::string url_file;
  std::vector<std::string> events;
  bool all_projects = false;
  ConnectionFlags connection;
};

Json WebhookJson(const v1::Webhook& webhook) {
  return {{"name", webhook.name()},
          {"project", Text(webhook.project())},
          {"origin", webhook.origin()},
          {"events", webhook.events()},
          {"added_by", webhook.added_by()},
          {"pending", webhook.pending()},
          {"delivered", webhook.delivered()},
          {"dropped", webhook.dropped()},
          {"last_error", Text(webhook.last_error())},
          {"retry_time", If(webhook.has_retry_time(), FormatTimestamp(webhook.retry_time()))}};
}

absl::StatusOr<std::string> ReadUrl(const WebhookArgs& flags) {
  constexpr size_t kMaxBytes = 8192;
  if (flags.url.empty() == flags.url_file.empty()) {
    return absl::InvalidArgumentError("give either a URL or --url-file");
  }
  if (!flags.url.empty()) return flags.url;
  if (absl::StrContains(flags.url_file, "://")) {
    return absl::InvalidArgumentError("--url-file: takes the name of a file that holds the URL");
  }
  const auto text = ReadFile(flags.url_file == "-" ? "/dev/stdin" : flags.url_file, kMaxBytes);
  if (!text.ok() || !IsValidUtf8(*text)) {
    return absl::InvalidArgumentError(
        absl::StrCat("--url-file: ", text.ok() ? "is not UTF-8 text" : text.status().message()));
  }
  return std::string(absl::StripAsciiWhitespace(absl::StripPrefix(*text, "\ufeff")));
}

absl::Status CreateWebhook(Connection& connection, const WebhookArgs& flags) {
  v1::AddWebhookRequest request;
  ABSL_ASSIGN_OR_RETURN(*request.mutable_url(), ReadUrl(flags));
  request.set_name(flags.name);
  request.set_project(flags.connection.project);
  request.set_all_projects(flags.all_projects);
  request.mutable_events()->Assign(flags.events.begin(), flags.events.end());
  ABSL_ASSIGN_OR_RETURN(const auto added, CallCoordinator(connection, &Stub::AddWebhook, request));
  if (connection.embedded()) {
    PrintMessage("messages are posted only while 'tandem server' runs on this database");
  }
  Print(flags.connection.json
            ? Dump(WebhookJson(added.webhook()))
            : absl::StrCat("Added the webhook. To try it, run: tandem webhook test ", flags.name,
                           "\n"));
  return absl::OkStatus();
}

absl::Status RemoveWebhook(Connection& connection, const WebhookArgs& flags) {
  v1::RemoveWebhookRequest request;
  request.set_name(flags.name);
  ABSL_ASSIGN_OR_RETURN(const auto removed,
                        CallCoordinator(connection, &Stub::RemoveWebhook, request));
  Print(flags.connection.json ? Dump(WebhookJson(removed.webhook()))
                              : absl::StrCat("Removed the webhook ", flags.name, ".\n"));
  return absl::OkStatus();
}

absl::Status Test(Connection& connection, const WebhookArgs& flags) {
  v1::TestWebhookRequest request;
  request.set_name(flags.name);
  ABSL_ASSIGN_OR_RETURN(const auto tested,
                        CallCoordinator(connection, &Stub::TestWebhook, request));
  const bool delivered = tested.error().empty();
  if (flags.connection.json)
    Print(Dump({{"delivered", delivered}, {"error", Text(tested.error())}}));
  if (!delivered) {
    return absl::UnavailableError(absl::StrCat("webhook ", flags.name, ": ", tested.error()));
  }
  if (!flags.connection.json) Print("The test message was delivered.\n");
  return absl::OkStatus();
}

absl::Status ListWebhooks(Connection& connection, const WebhookArgs& flags) {
  ABSL_ASSIGN_OR_RETURN(const auto found, CallCoordinator(connection, &Stub::ListWebhooks,
                                                          v1::ListWebhooksRequest()));
  Json list = Json::array();
  Table table({{"name"},
               {"to"},
               {"project"},
               {"events"},
               {"delivered", true},
               {"pending", true},
               {"dropped", true},
               {"next try"},
               {"last error"}});
  for (const v1::Webhook& webhook : found.webhooks()) {
    list.push_back(WebhookJson(webhook));
    table.AddRow({webhook.name(), webhook.origin() + "/…",
                  webhook.project().empty() ? "(all)" : webhook.project(),
                  absl::StrJoin(webhook.events(), ","), absl::StrCat(webhook.delivered()),
                  absl::StrCat(webhook.pending()), absl::StrCat(webhook.dropped()),
                  webhook.has_retry_time() ? FormatTimestamp(webhook.retry_time()) : "",
                  webhook.last_error()});
  }
  const std::string text = list.empty() ? "There are no webhooks.\n" : table.ToString();
  Print(flags.connection.json ? Dump({{"webhooks", list}}) : text);
  return absl::OkStatus();
}

void AddWebhookOptions(CLI::App& parser, WebhookArgs& flags) {
  parser
      .add_option("URL", flags.url, "Where to post. The URL is a secret, and is never shown again")
      ->check(Utf8());
  AddOption(parser, "--url-file", flags.url_file, "FILE",
            "Read the URL from this file, so that ps cannot show it; - is standard input");
  AddRepeatedOption(parser, "--event,--events", flags.events, "NAME",
                    "What to post: alert, batch or bisection. Default: all")
      ->delimiter(',')
      ->check(Utf8());
  parser.add_flag("--all-projects", flags.all_projects,
                  "Post the events of every project, not only of --project");
}

}  // namespace

Command AddWebhook(CLI::App& app) {
  SubcommandGroup<WebhookArgs> actions(AddParser(
      app, "webhook", "Have the server post alerts and finished batches to Slack or the like",
      "tandem webhook add perf --url-file slack.url --events alert,bisection\n"
      "tandem webhook test perf\ntandem webhook list"));
  WebhookArgs& flags = actions.flags();
  const auto with_name = [&](CLI::App& parser) -> CLI::App& {
    AddTextArgument(parser, "NAME", flags.name, "The webhook's name");
    return parser;
  };
  AddWebhookOptions(
      with_name(actions.Add("add", "Add a webhook", CreateWebhook, IfMissing::kCreate)), flags);
  actions.Add("list", "List the webhooks, with their message counts and last error", ListWebhooks);
  with_name(actions.Add("test", "Post a test message now", Test));
  with_name(actions.Add("remove", "Remove a webhook and drop its pending messages", RemoveWebhook));
  return actions.Finish();
}

}  // namespace tandem
