#include "client/cli/worker/host_flags.h"

#include "client/cli/command.h"
#include "worker/builds/provision_command.h"

namespace tandem {

void HostFlags::AddTo(CLI::App& parser) {
  AddPythonTo(parser);
  const std::string group = "Building commits";
  CLI::Option* command =
      AddOption(parser, "--provision", provision, "CMD",
                "Build commits by running CMD COMMIT DIR, which must create DIR/bin/python")
          ->check([](const std::string& text) {
            return std::string(ProvisionCommand::Parse(text).status().message());
          })
          ->group(group);
  AddOption(parser, "--build-cache-dir", build_cache_folder, "DIR",
            "Where builds are kept, on a local disk. Default: below ~/.cache/tandem")
      ->needs(command)
      ->group(group);
  AddNumberOption(parser, "--build-cache-gb", build_cache_gb, "N", {0, INT32_MAX},
                  "Remove the least recently used builds beyond this size. Default: 50")
      ->needs(command)
      ->group(group);
  AddNumberOption(parser, "--build-timeout-seconds", build_timeout_seconds, "N", {1, INT32_MAX},
                  "Fail a build after this long. Default: 14400")
      ->needs(command)
      ->group(group);
}

void HostFlags::AddPythonTo(CLI::App& parser) {
  AddRepeatedOption(parser, "--python", pythons, "NAME=PATH",
                    "Add an environment that batches can name, or replace 'default'; repeatable");
}

}  // namespace tandem
