#include "client/cli/worker/host_flags.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/process.h"
#include "client/cli/command.h"
#include "core/batch/vocabulary.h"
#include "core/text/text.h"
#include "worker/builds/provision_command.h"

namespace tandem {
namespace {

absl::Status BadPython(std::string_view python, std::string_view why) {
  return absl::InvalidArgumentError(absl::StrCat("--python ", python, ": ", why));
}

}  // namespace

void HostFlags::AddTo(CLI::App& parser) {
  AddPythonTo(parser);
  const std::string group = "Building commits";
  CLI::Option* command =
      parser
          .add_option("--provision", provision,
                      "Builds commits. It is called as CMD COMMIT DIR, and leaves DIR/bin/python")
          ->type_name("CMD")
          ->check([](const std::string& text) {
            return std::string(ProvisionCommand::Parse(text).status().message());
          })
          ->group(group);
  parser
      .add_option("--build-cache-dir", build_cache_folder,
                  "Where builds are kept, on a local disk. Default: below ~/.cache/tandem")
      ->type_name("DIR")
      ->needs(command)
      ->group(group);
  parser
      .add_option("--build-cache-gb", build_cache_gb,
                  "Beyond this, the builds that were used longest ago go. Default: 50")
      ->type_name("N")
      ->check(Between(0, INT32_MAX))
      ->needs(command)
      ->group(group);
  parser
      .add_option("--build-timeout-seconds", build_timeout_seconds,
                  "A build fails after this long. Default: 14400")
      ->type_name("N")
      ->check(Between(1, INT32_MAX))
      ->needs(command)
      ->group(group);
}

void HostFlags::AddPythonTo(CLI::App& parser) {
  parser
      .add_option(
          "--python", pythons,
          "An environment that batches can name; repeatable. 'default' replaces the usual one")
      ->type_name("NAME=PATH")
      ->allow_extra_args(false);
}

std::vector<std::string> HostFlags::AsArguments() const {
  std::vector<std::string> arguments;
  const auto add = [&](std::string_view flag, const absl::AlphaNum& value) {
    arguments.push_back(absl::StrCat(flag, "=", value));
  };
  for (const std::string& python : pythons) add("--python", python);
  if (!provision.empty()) add("--provision", provision);
  if (!build_cache_folder.empty()) add("--build-cache-dir", build_cache_folder);
  if (build_cache_gb) add("--build-cache-gb", *build_cache_gb);
  if (build_timeout_seconds) add("--build-timeout-seconds", *build_timeout_seconds);
  return arguments;
}

absl::StatusOr<Interpreters> HostFlags::NamedInterpreters() const {
  ABSL_ASSIGN_OR_RETURN(const auto paths, ParsePythons(pythons));
  Interpreters interpreters;
  for (const auto& [name, path] : paths) {
    const auto program = FindProgram(path);
    if (!program.ok()) return BadPython(absl::StrCat(name, "=", path), program.status().message());
    interpreters.emplace(name, *program);
  }
  return interpreters;
}

absl::StatusOr<Interpreters> HostFlags::AllInterpreters() const {
  ABSL_ASSIGN_OR_RETURN(Interpreters interpreters, NamedInterpreters());
  const std::string preferred = GetEnv("TANDEM_DEFAULT_PYTHON");
  const auto python = FindProgram(preferred.empty() ? "python3" : preferred);
  if (python.ok()) interpreters.emplace(kDefaultEnvironment, *python);
  if (!interpreters.empty() || !provision.empty()) return interpreters;
  return absl::InvalidArgumentError(
      absl::StrCat(python.status().message(), "; name an interpreter with --python default=PATH"));
}

absl::StatusOr<std::map<std::string, std::string>> ParsePythons(
    const std::vector<std::string>& pythons) {
  std::map<std::string, std::string> paths;
  for (const std::string& python : pythons) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(python, absl::MaxSplits('=', 1));
    if (parts.first.empty() || parts.second.empty()) {
      return BadPython(python, "write it as NAME=PATH");
    }
    ABSL_RETURN_IF_ERROR(CheckText("--python", parts.first));
    if (!paths.insert(parts).second) return BadPython(python, "that name is already taken");
  }
  return paths;
}

fs::path WorkerCacheFolder() {
  std::error_code ignored;
  return fs::absolute(UserFolder("XDG_CACHE_HOME", ".cache") / "worker", ignored);
}

}  // namespace tandem
