#include "worker/process/environments.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "absl/algorithm/container.h"
#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/ids.h"
#include "base/process.h"
#include "core/batch/vocabulary.h"
#include "core/text/text.h"
#include "nlohmann/json.hpp"
#include "worker/device/gpu_pytorch.h"

namespace tandem {
namespace {

// With `tuning`, both sides get these variables. docs/method.md says what each is for.
const EnvChanges& TuningVariables() {
  static const auto* const kVariables = new EnvChanges{
      {"MALLOC_TRIM_THRESHOLD_", "17179869184"},
      {"MALLOC_MMAP_THRESHOLD_", "1073741824"},
      {"GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"},
  };
  return *kVariables;
}

fs::path OwnFolder() {
  std::error_code ignored;
  return fs::read_symlink(kThisProgram, ignored).parent_path();
}

// Prepends `first` and appends `last` to a path variable: the job's value, or else the worker's.
void AddFolders(const char* variable, const fs::path& first, const fs::path& last,
                EnvChanges& env) {
  const std::string own = env.contains(variable) ? env[variable].value_or("") : GetEnv(variable);
  std::vector<std::string> folders = {first, own, last};
  std::erase(folders, "");
  env[variable] = absl::StrJoin(folders, ":");
}

// Keeps the worker's Python packages from shadowing the build's. Also puts the base installation of
// a virtual environment on PATH, for its compiler.
void AdaptToBuild(const ServerKey& key, EnvChanges& env) {
  if (!key.variables.contains("PYTHONPATH")) env["PYTHONPATH"] = std::nullopt;
  std::error_code ignored;
  const std::string base = fs::canonical(key.built_python, ignored).parent_path();
  const std::vector<std::string> path = absl::StrSplit(GetEnv("PATH"), ':');
  if (!absl::c_linear_search(path, base)) AddFolders("PATH", base, {}, env);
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

absl::StatusOr<Environments> Environments::Create(Interpreters interpreters,
                                                  ProcessSettings process_settings,
                                                  const fs::path& cache_folder) {
  Environments environments;
  environments.interpreters_ = std::move(interpreters);
  environments.process_settings_ = std::move(process_settings);
  environments.cache_folder_ = cache_folder;
  ABSL_ASSIGN_OR_RETURN(environments.runner_folder_, InstallRunner(cache_folder));
  return environments;
}

absl::StatusOr<std::shared_ptr<ForkServer>> Environments::Server(const ServerKey& key,
                                                                 const std::stop_token& stop) {
  // Overrides could ask for any number of servers, so keep only the latest variables' servers.
  std::erase_if(servers_, [&](const auto& entry) {
    const auto& variables = entry.first.variables;
    return !variables.empty() && !key.variables.empty() && variables != key.variables;
  });
  if (!key.built_python.empty()) MakeRoomForBuild(key);
  std::shared_ptr<ForkServer>& server = servers_[key];
  if (server && server->usable()) return server;
  server.reset();
  ABSL_ASSIGN_OR_RETURN(server, StartServer(key, stop));
  return server;
}

void Environments::MakeRoomForBuild(const ServerKey& key) {
  // A job needs two, and a bisection comes back to its good commit.
  constexpr size_t kMaxKept = 3;
  std::erase(build_keys_, key);
  // A build may be evicted between jobs.
  std::erase_if(build_keys_, [](const ServerKey& old) { return !Exists(old.built_python); });
  build_keys_.push_back(key);
  if (build_keys_.size() > kMaxKept) build_keys_.pop_front();
  std::erase_if(servers_, [&](const auto& entry) {
    return !entry.first.built_python.empty() && !absl::c_linear_search(build_keys_, entry.first);
  });
}

absl::StatusOr<std::shared_ptr<ForkServer>> Environments::StartServer(
    const ServerKey& key, const std::stop_token& stop) const {
  fs::path python = key.built_python;
  if (python.empty()) {
    ABSL_ASSIGN_OR_RETURN(python, InterpreterOf(key.environment));
  }
  return ForkServer::Start(python, VariablesFor(key, python), process_settings_.user, stop);
}

absl::StatusOr<std::string> Environments::RunModule(const std::string& name,
                                                    const std::string& module,
                                                    const std::string& argument) const {
  ABSL_ASSIGN_OR_RETURN(const fs::path python, InterpreterOf(name));
  return CaptureOutput({python, "-m", "tandem_runner", module, argument}, absl::Minutes(10),
                       VariablesFor({name}, python), /*quiet=*/false);
}

absl::StatusOr<std::string> Environments::NativeRunner(const std::string& name, bool build,
                                                       const std::stop_token& stop) const {
  ABSL_ASSIGN_OR_RETURN(const fs::path python, InterpreterOf(name));
  const fs::path sources = build ? OwnFolder().parent_path() / "share/tandem/native" : "";
  ABSL_ASSIGN_OR_RETURN(FdPair pipe, MakePipe());
  ABSL_ASSIGN_OR_RETURN(const pid_t pid,
                        Spawn({.argv = {python, "-m", "tandem_runner", "native", sources},
                               .env = VariablesFor({name}, python),
                               .fds = {pipe.theirs.get(), STDERR_FILENO}}));
  pipe.theirs.Close();
  int status = 0;
  {
    const std::stop_callback interrupt(stop, [pid] { kill(-pid, SIGTERM); });
    status = WaitForExit(pid, absl::InfiniteDuration()).value_or(0);
  }
  const std::string output = ReadSome(pipe.ours.get());
  const auto answer = nlohmann::json::parse(LastLines(output, 1, output.size()), nullptr, false);
  if (answer.contains("path")) return answer["path"].get<std::string>();
  if (answer.contains("failure")) return absl::NotFoundError(answer["failure"].get<std::string>());
  return absl::InternalError(absl::StrCat(python.string(), " ", DescribeExit(status)));
}

absl::StatusOr<fs::path> Environments::InterpreterOf(const std::string& name) const {
  const auto interpreter = interpreters_.find(name);
  if (interpreter != interpreters_.end()) return interpreter->second;
  return absl::NotFoundError(absl::StrCat("there is no environment '", name, "'"));
}

EnvChanges Environments::VariablesFor(const ServerKey& key, const fs::path& python) const {
  // insert() keeps the first value of a variable, so earlier lines take precedence.
  EnvChanges env = process_settings_.device;
  env.insert(key.variables.begin(), key.variables.end());
  if (key.tuning) env.insert(TuningVariables().begin(), TuningVariables().end());
  // Bind threads only on the CPU: GPU workers in separate pods would all bind to the same core.
  if (const bool on_gpu = process_settings_.device.contains("TANDEM_DEVICE");
      key.tuning && !on_gpu) {
    env.insert({{"OMP_PROC_BIND", "close"}, {"OMP_PLACES", "threads"}});
  }
  env.insert(process_settings_.inherited.begin(), process_settings_.inherited.end());
  if (!key.built_python.empty()) AdaptToBuild(key, env);
  // Inductor finds the environment's own compiler on PATH, and the runner finds the native runner.
  AddFolders("PATH", python.parent_path(), OwnFolder(), env);
  env["TANDEM_NATIVE_CACHE"] =
      cache_folder_ / "native" / Digest({std::string(Version()), runner_folder_.filename()});
  AddFolders("PYTHONPATH", runner_folder_, {}, env);
  // Otherwise a folder named torch in the worker's working directory would be imported.
  env["PYTHONSAFEPATH"] = "1";
  // Otherwise two servers would lay out dictionaries differently, and differ a little in speed.
  env["PYTHONHASHSEED"] = "0";
  env["PYTHONUNBUFFERED"] = "1";
  return env;
}

absl::StatusOr<v1::PackageList> Environments::Check(const std::string& name,
                                                    const LocalDevice& device,
                                                    const std::stop_token& stop) {
  const std::string& device_kind = device.device.kind();
  ABSL_ASSIGN_OR_RETURN(const auto server, Server({name}, stop));
  if (!absl::c_linear_search(server->hello().device_kinds(), device_kind)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the PyTorch of ", interpreters_[name].string(), " was not built for ", device_kind));
  }
  if (device_kind != kCpu) {
    ABSL_RETURN_IF_ERROR(TryGpu(name, *server, device, stop));
  }
  known_pytorches_.insert(server->hello().build_id());
  v1::PackageList packages;
  *packages.mutable_names() = server->hello().packages();
  return packages;
}

absl::Status Environments::TryGpu(const std::string& name, const ForkServer& server,
                                  const LocalDevice& gpu, const std::stop_token& stop) const {
  // Skip the trial: it would run as the worker's user, from files that the jobs' user can change.
  if (!process_settings_.user.empty()) return absl::OkStatus();
  // A success is remembered, as the trial takes seconds and would disturb a job on that GPU.
  const fs::path passed = cache_folder_ / "gpu-trials" /
                          Digest({CacheKey(server), gpu.device.name(), gpu.driver_version});
  if (Exists(passed)) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const fs::path python, InterpreterOf(name));
  EnvChanges env = gpu.env;
  env.merge(VariablesFor({name}, python));
  ABSL_ASSIGN_OR_RETURN(const EndedProgram trial,
                        RunProgram(
                            {python, "-m", "tandem_runner", "device_trial", gpu.device.kind()}, env,
                            absl::Minutes(10), [&] { return stop.stop_requested(); }));
  if (trial.wait_status == 0) {
    WriteFile(passed, "").IgnoreError();
    return absl::OkStatus();
  }
  const std::string why = ToValidUtf8(LastLines(absl::StripAsciiWhitespace(trial.errors), 1, 1000));
  return absl::FailedPreconditionError(
      absl::StrCat("the PyTorch of ", python.string(), " cannot run a kernel on the GPU (",
                   why.empty() ? "it " + DescribeExit(trial.wait_status) : why, ")"));
}

std::string Environments::SuggestFix(const std::string& name, const LocalDevice& device) const {
  if (device.device.kind() == kCpu || name != kDefaultEnvironment) {
    return absl::StrCat("name another interpreter with --python ", name, "=PATH");
  }
  const auto server = servers_.find({name});
  if (server == servers_.end() || !server->second) return HowToGetPyTorchFor(device, "");
  const auto& versions = server->second->hello().versions();
  return HowToGetPyTorchFor(device, versions.contains("torch") ? versions.at("torch") : "");
}

std::string Environments::CacheKey(const ForkServer& server) const {
  return Digest({server.python(), server.hello().build_id(), runner_folder_.filename()});
}

fs::path Environments::ToolchainCache(const ForkServer& server) const {
  return cache_folder_ / "toolchains" / Digest({server.hello().build_id()});
}

bool Environments::HasKnownPyTorch(const ForkServer& server) const {
  return known_pytorches_.contains(server.hello().build_id());
}

}  // namespace tandem
