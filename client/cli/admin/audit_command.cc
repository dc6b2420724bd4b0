// `tandem audit`: lists the audit trail, which records who did what.

#include <memory>

#include "absl/status/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/connection/connection.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output.h"
#include "client/cli/output/table.h"
#include "google/protobuf/util/time_util.h"
#include "tandem/v1/admin.grpc.pb.h"

namespace tandem {
namespace {

struct AuditArgs {
  v1::ListAuditRequest filter;
  size_t limit = 50;
  ConnectionFlags connection;
};

absl::StatusOr<std::vector<v1::AuditEntry>> FetchEntries(Connection& connection,
                                                         const AuditArgs& flags) {
  std::vector<v1::AuditEntry> entries;
  for (v1::ListAuditRequest request = flags.filter;; request.set_before(entries.back().id())) {
    ABSL_ASSIGN_OR_RETURN(const auto page,
                          CallCoordinator(connection, &v1::AdminService::Stub::ListAudit, request));
    if (page.entries().empty()) return entries;
    for (const v1::AuditEntry& entry : page.entries()) {
      entries.push_back(entry);
      if (entries.size() == flags.limit) return entries;
    }
  }
}

absl::StatusOr<Exit> ShowAudit(const AuditArgs& flags, const std::stop_token& stop) {
  using google::protobuf::util::TimeUtil;
  ABSL_ASSIGN_OR_RETURN(const auto connection, Connection::Open(flags.connection, stop));
  ABSL_ASSIGN_OR_RETURN(const auto entries, FetchEntries(*connection, flags));
  Json list = Json::array();
  Table table({{"time"}, {"who"}, {"action"}, {"subject"}, {"detail"}});
  for (const v1::AuditEntry& entry : entries) {
    list.push_back({{"time", TimeUtil::ToString(entry.time())},
                    {"actor", entry.actor()},
                    {"action", entry.action()},
                    {"subject", entry.subject()},
                    {"detail", Text(entry.detail())}});
    table.AddRow({TimeUtil::ToString(TimeUtil::SecondsToTimestamp(entry.time().seconds())),
                  entry.actor(), entry.action(), entry.subject(), entry.detail()});
  }
  const std::string text = entries.empty() ? "Nothing matches.\n" : table.ToString();
  Print(flags.connection.json ? Dump({{"entries", list}}) : text);
  return Exit::kSuccess;
}

}  // namespace

Command AddAudit(CLI::App& app) {
  CLI::App& parser = AddParser(app, "audit", "Show who did what, newest first",
                               "tandem audit --subject k3v9x2m7qa\ntandem audit --action cancel");
  const auto flags = std::make_shared<AuditArgs>();
  const auto add = [&](const char* flag, std::string* value, const char* help) {
    AddTextOption(parser, flag, *value, "TEXT", help);
  };
  add("--actor", flags->filter.mutable_actor(),
      "Only entries by this token's name, this user, or tandem itself");
  add("--action", flags->filter.mutable_action(),
      "Only this action, such as submit, override, cancel or rerun");
  add("--subject", flags->filter.mutable_subject(),
      "Only entries about this batch id, worker name or token name");
  AddNumberOption(parser, "--limit", flags->limit, "N", {0, 1e9}, "List at most N; 0 lists all")
      ->capture_default_str();
  return MakeClientCommand(parser, flags, ShowAudit);
}

}  // namespace tandem
