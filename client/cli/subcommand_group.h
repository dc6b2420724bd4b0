// Builds a command such as `unstable`, whose subcommands each make a few calls to a coordinator.

#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/status/status_macros.h"
#include "client/cli/command.h"
#include "client/cli/connection/connection.h"

namespace tandem {

// `Args` holds the flags of all the subcommands, with the ConnectionFlags in `connection`.
template <typename Args>
class SubcommandGroup {
 public:
  using Run = absl::Status (*)(Connection& connection, const Args& flags);

  explicit SubcommandGroup(CLI::App& group) : group_(&group) { group.require_subcommand(1); }

  Args& flags() { return *flags_; }

  // Adds a subcommand with the connection flags, and returns its parser.
  CLI::App& Add(const std::string& name, const std::string& summary, Run run,
                IfMissing if_missing = IfMissing::kFail) {
    actions_[name] = {run, if_missing};
    CLI::App& parser = *group_->add_subcommand(name, summary);
    AddConnectionFlags(parser, flags_->connection);
    return parser;
  }

  Command Finish() const {
    return {group_, [*this](const std::stop_token& stop) { return RunChosen(stop); }};
  }

 private:
  struct Action {
    Run run;
    IfMissing if_missing;
  };

  absl::StatusOr<Exit> RunChosen(const std::stop_token& stop) const {
    const Action& action = actions_.at(group_->get_subcommands().front()->get_name());
    ABSL_ASSIGN_OR_RETURN(const auto connection,
                          Connection::Open(flags_->connection, stop, action.if_missing));
    ABSL_RETURN_IF_ERROR(action.run(*connection, *flags_));
    return Exit::kSuccess;
  }

  CLI::App* group_;
  std::shared_ptr<Args> flags_ = std::make_shared<Args>();
  std::map<std::string, Action> actions_;
};

}  // namespace tandem
