#include <memory>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "client/cli/command.h"
#include "client/cli/output/json.h"
#include "client/cli/output/output.h"
#include "client/cli/output/table.h"
#include "client/cli/worker/host_flags.h"
#include "core/batch/suites.h"
#include "core/batch/vocabulary.h"

namespace tandem {
namespace {

struct ListArgs {
  std::string what;
  std::string glob = "*";
  std::string environment{kDefaultEnvironment};
  HostFlags host;
  ConnectionFlags connection;
};

Json ListSuites() {
  Json suites = Json::array();
  for (const auto& [name, suite] : Suites()) {
    suites.push_back({{"name", name}, {"summary", suite.name()}, {"models", suite.models()}});
  }
  return suites;
}

// Runs the environment's Python, since only its libraries know their models and backends.
absl::StatusOr<Json> ListFromEnvironment(const ListArgs& flags) {
  ABSL_ASSIGN_OR_RETURN(const Interpreters interpreters, flags.host.AllInterpreters());
  ABSL_ASSIGN_OR_RETURN(const Environments environments,
                        Environments::Create(interpreters, {}, WorkerCacheFolder()));
  const auto text = environments.RunModule(flags.environment, "catalogue", flags.what);
  Json listed = Json::parse(text.value_or(""), nullptr, /*allow_exceptions=*/false);
  if (listed.is_array()) return listed;
  return absl::FailedPreconditionError(
      absl::StrCat("cannot list the ", flags.what, ": ",
                   text.ok() ? "the answer is not JSON" : text.status().message()));
}

std::string Joined(const Json& list) {
  return absl::StrJoin(list.get<std::vector<std::string>>(), ", ");
}

std::string BackendTable(const Json& backends) {
  Table table({{"backend"}, {"description"}, {"modes"}, {"devices"}, {"not installed"}});
  for (const Json& backend : backends) {
    const Json& missing = backend["missing_package"];
    table.AddRow({backend["name"], backend["summary"], Joined(backend["modes"]),
                  Joined(backend["devices"]), missing.is_null() ? "" : missing.get<std::string>()});
  }
  return table.ToString();
}

std::string SuiteTable(const Json& suites) {
  if (suites.size() == 1) {
    return absl::StrJoin(suites[0]["models"].get<std::vector<std::string>>(), "\n") + "\n";
  }
  Table table({{"suite"}, {"models", true}, {"description"}});
  for (const Json& suite : suites) {
    table.AddRow({suite["name"], absl::StrCat(suite["models"].size()), suite["summary"]});
  }
  return table.ToString();
}

absl::StatusOr<Exit> List(const ListArgs& flags) {
  ABSL_ASSIGN_OR_RETURN(const Json all, flags.what == "suites" ? ListSuites() : ListFromEnvironment(flags));
  Json listed = Json::array();
  for (const Json& item : all) {
    if (NameMatches(flags.glob, item["name"].get<std::string>())) listed.push_back(item);
  }
  if (flags.connection.json) {
    Print(Dump({{flags.what, listed}}));
  } else if (listed.empty()) {
    PrintMessage(absl::StrCat("no ", flags.what, " match '", flags.glob, "'"));
  } else if (flags.what == "models") {
    for (const Json& model : listed) Print(Printable(model["name"].get<std::string>()) + "\n");
  } else {
    Print(flags.what == "suites" ? SuiteTable(listed) : BackendTable(listed));
  }
  return Exit::kSuccess;
}

}  // namespace

Command AddList(CLI::App& app) {
  CLI::App& parser =
      AddParser(app, "list", "List the models, backends or suites that this machine has",
                "tandem list models 'resnet*'\ntandem list backends\n"
                "tandem list suites timm    # its models");
  const auto flags = std::make_shared<ListArgs>();
  parser.add_option("WHAT", flags->what)
      ->required()
      ->check(CLI::IsMember({"models", "backends", "suites"}));
  parser.add_option("GLOB", flags->glob, "List only the names that match");
  AddOption(parser, "--environment", flags->environment, "NAME",
            "The Python environment to ask, as --python names it");
  flags->host.AddPythonTo(parser);
  AddConnectionFlags(parser, flags->connection);
  return {&parser, [flags](const std::stop_token& /*stop*/) { return List(*flags); }};
}

}  // namespace tandem
