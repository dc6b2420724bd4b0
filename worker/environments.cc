#include "worker/environments.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "base/files.h"

namespace tandem {
namespace {

// Both sides get these; docs/method.md says what each is for.
const EnvChanges& TuningVariables() {
  static const auto* const kVariables = new EnvChanges{
      {"OMP_PROC_BIND", "close"},
      {"OMP_PLACES", "threads"},
      {"MALLOC_TRIM_THRESHOLD_", "17179869184"},
      {"MALLOC_MMAP_THRESHOLD_", "1073741824"},
      {"GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"},
  };
  return *kVariables;
}

std::string Prepended(const fs::path& folder, const char* variable) {
  const std::string rest = GetEnv(variable);
  return absl::StrCat(folder.string(), rest.empty() ? "" : ":", rest);
}

absl::StatusOr<fs::path> InstallRunner(const fs::path& cache_folder) {
  std::vector<std::string> parts;
  for (const EmbeddedFile& file : RunnerFiles()) {
    parts.emplace_back(file.path);
    parts.emplace_back(file.content);
  }
  fs::path folder = cache_folder / "runners" / Digest(parts);
  ABSL_RETURN_IF_ERROR(CreateFolderOnce(folder, [](const fs::path& draft) -> absl::Status {
    for (const EmbeddedFile& file : RunnerFiles()) {
      ABSL_RETURN_IF_ERROR(WriteFileDurably(draft / file.path, file.content));
    }
    return absl::OkStatus();
  }));
  return folder;
}

}  // namespace

absl::StatusOr<Environments> Environments::Create(Interpreters interpreters, EnvChanges device_env,
                                                  const fs::path& cache_folder) {
  Environments environments;
  environments.interpreters_ = std::move(interpreters);
  environments.device_env_ = std::move(device_env);
  environments.cache_folder_ = cache_folder;
  ABSL_ASSIGN_OR_RETURN(environments.runner_folder_, InstallRunner(cache_folder));
  return environments;
}

absl::StatusOr<std::shared_ptr<ForkServer>> Environments::Server(const std::string& name,
                                                                 bool tuning,
                                                                 const std::stop_token& stop) {
  std::shared_ptr<ForkServer>& server = servers_[{name, tuning}];
  if (server && server->usable()) return server;
  server.reset();
  ABSL_ASSIGN_OR_RETURN(server, StartServer(name, tuning, stop));
  return server;
}

absl::StatusOr<std::shared_ptr<ForkServer>> Environments::StartServer(
    const std::string& name, bool tuning, const std::stop_token& stop) const {
  const auto interpreter = interpreters_.find(name);
  if (interpreter == interpreters_.end()) {
    return absl::NotFoundError(absl::StrCat("this worker has no environment '", name, "'"));
  }

  EnvChanges env = device_env_;
  if (tuning) env.insert(TuningVariables().begin(), TuningVariables().end());
  // Inductor finds the environment's own compiler on PATH.
  env["PATH"] = Prepended(interpreter->second.parent_path(), "PATH");
  env["PYTHONPATH"] = Prepended(runner_folder_, "PYTHONPATH");
  // Or a folder named torch, where the worker happened to start, would be what is measured.
  env["PYTHONSAFEPATH"] = "1";
  // Or two servers would lay out their dictionaries, and so run the same code, a little
  // differently.
  env["PYTHONHASHSEED"] = "0";
  env["PYTHONUNBUFFERED"] = "1";
  return ForkServer::Start(interpreter->second, env, stop);
}

absl::Status Environments::Check(const std::string& name, const std::string& device_kind,
                                 const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const auto server, Server(name, /*tuning=*/true, stop));
  if (absl::c_linear_search(server->hello().device_kinds(), device_kind)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat("the PyTorch of ", interpreters_[name].string(),
                                                    " was not built for ", device_kind));
}

std::string Environments::CacheKey(const ForkServer& server) const {
  return Digest({server.hello().build_id(), runner_folder_.filename()});
}

fs::path Environments::ToolchainCache(const ForkServer& server) const {
  return cache_folder_ / "toolchains" / Digest({server.hello().build_id()});
}

}  // namespace tandem
