#include "client/cli/on_call/actions.h"

#include <utility>

#include "absl/status/status_macros.h"

namespace tandem {

absl::Status ExplainOldCoordinator(const absl::Status& failure) {
  if (!absl::IsUnimplemented(failure)) return failure;
  return absl::UnimplementedError("that needs a coordinator of tandem 0.4 or later");
}

CLI::App& Actions::Add(const std::string& name, const std::string& summary, Act act,
                       Connection::IfMissing if_missing) {
  actions_[name] = std::make_shared<Action>(Action{std::move(act), if_missing});
  CLI::App& parser = *group_.add_subcommand(name, summary);
  AddConnectionFlags(parser, actions_[name]->flags);
  return parser;
}

Command Actions::Finish() {
  return {
      &group_,
      [group = &group_, actions = actions_](const std::stop_token& stop) -> absl::StatusOr<Exit> {
        const Action& action = *actions.at(group->get_subcommands().front()->get_name());
        ABSL_ASSIGN_OR_RETURN(const auto connection,
                              Connection::Open(action.flags, action.if_missing, stop));
        const absl::Status done = action.act(*connection, action.flags);
        if (done.ok()) return Exit::kFine;
        return ExplainOldCoordinator(done);
      }};
}

}  // namespace tandem
