// The flags of every command that starts workers.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/environments.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace tandem {

struct HostFlags {
  // Each is NAME=PATH.
  std::vector<std::string> pythons;

  void AddTo(CLI::App& parser);

  // Only those that the flags name.
  absl::StatusOr<Interpreters> NamedInterpreters() const;
  // With a default one too, if they name none and one can be found.
  absl::StatusOr<Interpreters> AllInterpreters() const;
};

std::filesystem::path WorkerCacheFolder();

}  // namespace tandem
