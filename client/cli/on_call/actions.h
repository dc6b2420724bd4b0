#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "client/cli/command.h"
#include "client/cli/connection/connection.h"

namespace tandem {

// gRPC has no words for a call that the coordinator does not know.
absl::Status ExplainOldCoordinator(const absl::Status& failure);

// A command such as `unstable`, each of whose subcommands is a few calls to a coordinator.
class Actions {
 public:
  using Act = std::function<absl::Status(Connection& connection, const ConnectionFlags& flags)>;

  explicit Actions(CLI::App& group) : group_(group) { group_.require_subcommand(1); }

  // Returns the subcommand's parser, which has the connection's flags.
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
