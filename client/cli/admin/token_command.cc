// `tandem token`: creates, lists and revokes access tokens.

#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/secret.h"
#include "client/cli/command.h"
#include "client/cli/connection/connection.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output.h"
#include "client/cli/output/table.h"
#include "google/protobuf/util/time_util.h"
#include "server/auth/roles.h"
#include "tandem/v1/admin.grpc.pb.h"

namespace tandem {
namespace {

using Stub = v1::AdminService::Stub;

struct TokenArgs {
  std::string name;
  std::string role;
  ConnectionFlags connection;
};

std::string TimeText(const google::protobuf::Timestamp& time) {
  using google::protobuf::util::TimeUtil;
  return time.seconds() == 0 ? ""
                             : TimeUtil::ToString(TimeUtil::SecondsToTimestamp(time.seconds()));
}

Json JsonOf(const v1::Token& token) {
  return {{"id", token.id()},
          {"name", token.name()},
          {"role", token.role()},
          {"create_time", TimeText(token.create_time())},
          {"revoke_time", Text(TimeText(token.revoke_time()))}};
}

void PrintTokens(const google::protobuf::RepeatedPtrField<v1::Token>& tokens, bool json) {
  Json list = Json::array();
  Table table({{"id"}, {"name"}, {"role"}, {"created"}, {"revoked"}});
  for (const v1::Token& token : tokens) {
    list.push_back(JsonOf(token));
    table.AddRow({token.id(), token.name(), token.role(), TimeText(token.create_time()),
                  TimeText(token.revoke_time())});
  }
  if (json) return Print(Dump({{"tokens", list}}));
  Print(tokens.empty() ? "There are no tokens.\n" : table.ToString());
}

absl::Status Create(Connection& connection, const TokenArgs& flags) {
  ABSL_ASSIGN_OR_RETURN(const std::string secret, GenerateSecret());
  v1::CreateTokenRequest request;
  request.set_name(flags.name);
  request.set_role(flags.role);
  request.set_hash(HashOfSecret(secret));
  ABSL_ASSIGN_OR_RETURN(const auto created,
                        CallCoordinator(connection, &Stub::CreateToken, request));
  Json json = JsonOf(created.token());
  json["token"] = secret;
  PrintMessage(
      absl::StrCat("token ", created.token().id(), " is shown only this once, so save it now"));
  Print(flags.connection.json ? Dump(json) : secret + "\n");
  return absl::OkStatus();
}

absl::StatusOr<Exit> Run(const std::string& action, const TokenArgs& flags,
                         const std::stop_token& stop) {
  using enum IfMissing;
  if (action == "create") {
    ABSL_RETURN_IF_ERROR(ParseRole(flags.role).status()).SetPrepend() << "--role: ";
  }
  const auto if_missing = action == "create" ? kCreate : kFail;
  ABSL_ASSIGN_OR_RETURN(const auto connection,
                        Connection::Open(flags.connection, stop, if_missing));
  if (action == "create") {
    ABSL_RETURN_IF_ERROR(Create(*connection, flags));
  } else if (action == "revoke") {
    v1::RevokeTokenRequest request;
    request.set_token(flags.name);
    ABSL_ASSIGN_OR_RETURN(const auto revoked,
                          CallCoordinator(*connection, &Stub::RevokeToken, request));
    PrintTokens(revoked.tokens(), flags.connection.json);
  } else {
    ABSL_ASSIGN_OR_RETURN(const auto all,
                          CallCoordinator(*connection, &Stub::ListTokens, v1::ListTokensRequest()));
    PrintTokens(all.tokens(), flags.connection.json);
  }
  return Exit::kSuccess;
}

}  // namespace

Command AddToken(CLI::App& app) {
  CLI::App& parser =
      AddParser(app, "token", "Create, list and revoke tokens",
                "tandem token create ci --role submitter --db history.db > ci.token\n"
                "tandem token revoke ci");
  const auto flags = std::make_shared<TokenArgs>();
  parser.require_subcommand(1);
  CLI::App& create =
      *parser.add_subcommand("create", "Create a token and print its secret")->fallthrough();
  AddTextArgument(create, "NAME", flags->name,
                  "The token's holder, as the audit trail will show it");
  AddOption(create, "--role", flags->role, "ROLE", "reader, submitter, worker or admin")
      ->required();
  parser.add_subcommand("list", "List the tokens, without their secrets")->fallthrough();
  CLI::App& revoke = *parser.add_subcommand("revoke", "Revoke a token")->fallthrough();
  AddTextArgument(revoke, "TOKEN", flags->name,
                  "A token's id, or a name to revoke every token with that name");
  AddConnectionFlags(parser, flags->connection);
  return {&parser, [flags, &parser](const std::stop_token& stop) {
            return Run(parser.get_subcommands().front()->get_name(), *flags, stop);
          }};
}

}  // namespace tandem
