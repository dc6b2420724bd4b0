#include "client/cli/worker/host_flags.h"

#include "client/cli/command.h"
#include "worker/builds/provision_command.h"

namespace tandem {

void HostFlags::AddTo(CLI::App& parser) {
  AddPythonTo(parser);
  const std::string group = "Building commits";
  CLI::Option* command =
      parser
          .add_option("--provision", provision,
                      "Build commits by running CMD COMMIT DIR, which must create DIR/bin/python")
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
                  "Remove the least recently used builds beyond this size. Default: 50")
      ->type_name("N")
      ->check(Between(0, INT32_MAX))
      ->needs(command)
      ->group(group);
  parser
      .add_option("--build-timeout-seconds", build_timeout_seconds,
                  "Fail a build after this long. Default: 14400")
      ->type_name("N")
      ->check(Between(1, INT32_MAX))
      ->needs(command)
      ->group(group);
}

void HostFlags::AddPythonTo(CLI::App& parser) {
  parser
      .add_option("--python", pythons,
                  "Add an environment that batches can name, or replace 'default'; repeatable")
      ->type_name("NAME=PATH")
      ->allow_extra_args(false);
}

}  // namespace tandem
