// Builds a command such as `unstable`, whose subcommands each make a few calls to a coordinator.

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "client/cli/command.h"
#include "client/cli/connection/connection.h"

namespace tandem {

class SubcommandGroup {
 public:
  using Act = std::function<absl::Status(Connection& connection, const ConnectionFlags& flags)>;

  explicit SubcommandGroup(CLI::App& group) : group_(group) { group_.require_subcommand(1); }

  // Adds a subcommand with the connection flags, and returns its parser.
  CLI::App& Add(const std::string& name, const std::string& summary, Act act,
                Connection::IfMissing if_missing = Connection::IfMissing::kFail);

  Command Finish();

 private:
  struct Action {
    Act act;
    Connection::IfMissing if_missing;
    ConnectionFlags flags;
  };

  CLI::App& group_;
  std::map<std::string, std::shared_ptr<Action>> actions_;
};

}  // namespace tandem
