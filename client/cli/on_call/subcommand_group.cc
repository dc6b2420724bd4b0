#include "client/cli/on_call/subcommand_group.h"

#include <utility>

#include "absl/status/status_macros.h"

namespace tandem {

CLI::App& SubcommandGroup::Add(const std::string& name, const std::string& summary, Act act,
                               Connection::IfMissing if_missing) {
  actions_[name] = std::make_shared<Action>(Action{std::move(act), if_missing});
  CLI::App& parser = *group_.add_subcommand(name, summary);
  AddConnectionFlags(parser, actions_[name]->flags);
  return parser;
}

Command SubcommandGroup::Finish() {
  return {
      &group_,
      [group = &group_, actions = actions_](const std::stop_token& stop) -> absl::StatusOr<Exit> {
        const Action& action = *actions.at(group->get_subcommands().front()->get_name());
        ABSL_ASSIGN_OR_RETURN(const auto connection,
                              Connection::Open(action.flags, action.if_missing, stop));
        ABSL_RETURN_IF_ERROR(action.act(*connection, action.flags));
        return Exit::kSuccess;
      }};
}

}  // namespace tandem
