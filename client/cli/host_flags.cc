#include "client/cli/host_flags.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/process.h"
#include "client/cli/command.h"
#include "core/batch_rules.h"
#include "core/vocabulary.h"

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

absl::StatusOr<Interpreters> HostFlags::AllInterpreters() const {
  ABSL_ASSIGN_OR_RETURN(Interpreters interpreters, NamedInterpreters());
  const std::string preferred = GetEnv("TANDEM_DEFAULT_PYTHON");
  const auto python = FindProgram(preferred.empty() ? "python3" : preferred);
  if (python.ok()) interpreters.emplace(kDefaultEnvironment, *python);
  if (!interpreters.empty()) return interpreters;
  return absl::InvalidArgumentError(
      absl::StrCat(python.status().message(), "; name an interpreter with --python default=PATH"));
}

fs::path WorkerCacheFolder() {
  std::error_code ignored;
  return fs::absolute(UserFolder("XDG_CACHE_HOME", ".cache") / "worker", ignored);
}

}  // namespace tandem
