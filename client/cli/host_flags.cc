#include "client/cli/host_flags.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/process.h"
#include "client/cli/command.h"
#include "core/batch_rules.h"

namespace tandem {

void HostFlags::AddTo(CLI::App& parser) {
  parser
      .add_option(
          "--python", pythons,
          "An environment that batches can name; repeatable. 'default' replaces the usual one")
      ->type_name("NAME=PATH")
      ->allow_extra_args(false);
}

absl::StatusOr<Interpreters> HostFlags::NamedInterpreters() const {
  Interpreters interpreters;
  for (const std::string& python : pythons) {
    const auto refuse = [&](std::string_view why) {
      return absl::InvalidArgumentError(absl::StrCat("--python ", python, ": ", why));
    };
    const size_t equals = python.find('=');
    if (equals == 0 || equals == std::string::npos) return refuse("write it as NAME=PATH");
    const std::string name = python.substr(0, equals);
    ABSL_RETURN_IF_ERROR(CheckText("--python", name));
    const auto path = FindProgram(python.substr(equals + 1));
    if (!path.ok()) return refuse(path.status().message());
    if (!interpreters.emplace(name, *path).second) return refuse("that name is already taken");
  }
  return interpreters;
}

}  // namespace tandem
