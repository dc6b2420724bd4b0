#include "worker/device/host_check.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "core/batch/vocabulary.h"
#include "core/text/text.h"
#include "nlohmann/json.hpp"
#include "worker/device/cpu.h"
#include "worker/device/device_locks.h"
#include "worker/device/device_reader.h"
#include "worker/device/gpus.h"
#include "worker/device/vendors/common.h"
#include "worker/process/memory_cgroup.h"

namespace tandem {
namespace {

std::string TextOf(const fs::path& file) {
  return std::string(absl::StripAsciiWhitespace(ReadFile(file).value_or("")));
}

std::string Gibibytes(uint64_t bytes) {
  return absl::StrFormat("%.1f GiB", static_cast<double>(bytes) / (1U << 30U));
}

}  // namespace

void HostCheck::Ok(std::string topic, std::string message) {
  diagnoses_.push_back({Diagnosis::Level::kOk, std::move(topic), std::move(message), ""});
}

void HostCheck::Warn(std::string topic, std::string message, std::string fix) {
  diagnoses_.push_back(
      {Diagnosis::Level::kWarning, std::move(topic), std::move(message), std::move(fix)});
}

void HostCheck::Fail(std::string topic, std::string message, std::string fix) {
  diagnoses_.push_back(
      {Diagnosis::Level::kProblem, std::move(topic), std::move(message), std::move(fix)});
}

void HostCheck::CheckCpu() {
  const v1::Device cpu = CpuDevice().device;
  Ok("cpu", absl::StrCat(cpu.name(), ", ", Counted(cpu.cores(), "core"), ", ",
                         Gibibytes(cpu.memory_bytes())));
  for (const int core : AllowedCores()) {
    const std::string governor = TextOf(
        root_ / absl::StrCat("sys/devices/system/cpu/cpu", core, "/cpufreq/scaling_governor"));
    if (governor.empty() || governor == "performance") continue;
    Warn("cpu", absl::StrCat("the governor '", governor, "' changes the clock under load"),
         "sudo cpupower frequency-set -g performance");
    break;
  }
  const auto quota = SplitRows(TextOf(root_ / "sys/fs/cgroup/cpu.max"), ' ');
  if (!quota.empty() && quota[0].size() == 2) {
    const double cores = LeadingNumber(quota[0][0]).value_or(0) /
                         std::max(LeadingNumber(quota[0][1]).value_or(1), 1.0);
    if (cores > 0 && cores < cpu.cores()) {
      Warn("cpu",
           absl::StrFormat("a quota of %g cores pauses jobs that use all %d", cores, cpu.cores()),
           "lift the CPU limit, or give the worker no more --cores than the quota");
    }
  }
  const double load = LeadingNumber(TextOf(root_ / "proc/loadavg")).value_or(0);
  if (load > 0.5 * static_cast<double>(sysconf(_SC_NPROCESSORS_ONLN))) {
    Warn("cpu", absl::StrFormat("the host is busy: its load is %.1f", load),
         "stop other work, or keep it off the worker's --cores");
  }
  if (const uint64_t errors = ReadCpu(root_).uncorrected_ecc_errors(); errors > 0) {
    Warn("memory", absl::StrCat("it has had ", Counted(errors, "uncorrectable error")),
         "find the module with edac-util, and replace it");
  }
  const absl::StatusOr<fs::path> cgroup = FindDelegatedCgroup(root_);
  Ok("memory", cgroup.ok() ? "a job's limit is enforced by a cgroup"
                           : absl::StrCat("a job's limit is enforced by polling, as ",
                                          cgroup.status().message()));
}

void HostCheck::CheckGpus() {
  for (const Vendor* vendor : Vendors()) {
    const std::string topic(vendor->kind);
    const absl::StatusOr<std::vector<LocalDevice>> found = GpusOf(*vendor, root_);
    if (found.ok() && !found->empty()) {
      for (const LocalDevice& gpu : *found) CheckGpu(gpu);
      gpus_.insert(gpus_.end(), found->begin(), found->end());
    } else if (found.ok() && !GpuMasks().empty()) {
      Warn(topic, absl::StrCat("every ", vendor->name, " GPU is hidden by ", GpuMasks()),
           "unset the variable, or ask Slurm or Kubernetes for a GPU");
    } else if (std::string why = WhyGpusAreUnusable(*vendor, root_); !why.empty()) {
      Fail(topic, std::move(why), absl::StrCat("it needs ", vendor->needs));
    }
  }
  if (gpus_.empty()) return Ok("gpu", "no GPU is available; workers can run on the CPU");
  if (AllowedCores().size() < gpus_.size()) {
    Warn("cpu", "there are fewer cores than GPUs, so their workers would disturb each other",
         "allow more cores, or start workers for fewer GPUs");
  }
  if (!GetEnv("SLURM_JOB_ID").empty() && GpuMasks().empty()) {
    Warn("gpu", "Slurm has granted this job no GPU, so these GPUs may belong to another job",
         "submit with --gres=gpu:N or --exclusive");
  }
}

void HostCheck::CheckGpu(const LocalDevice& gpu) {
  const v1::Device& device = gpu.device;
  std::vector<std::string> facts = {
      device.name(), device.partition(),
      device.memory_bytes() > 0 ? Gibibytes(device.memory_bytes()) : "", device.id(),
      gpu.driver_version.empty() ? "" : "driver " + gpu.driver_version};
  std::erase(facts, "");
  Ok(gpu.address, absl::StrJoin(facts, ", "));
  const DeviceState state = DeviceReader(gpu, root_).Read();
  if (!state.health_error.empty()) {
    Fail(gpu.address, "it is unhealthy: " + state.health_error,
         "reset the GPU or reboot, and replace it if that does not help; then tandem workers "
         "resume");
  }
  if (const uint64_t errors = state.reading.uncorrected_ecc_errors(); errors > 0) {
    Warn(gpu.address, absl::StrCat("its memory has had ", Counted(errors, "uncorrectable error")),
         "reset the GPU, so that it retires the bad memory");
  }
  if (!state.slowdown.empty()) {
    Warn(gpu.address, "it is slowed by " + state.slowdown, "check its cooling and power supply");
  }
  if (const uint32_t others = state.reading.foreign_processes(); others > 0) {
    Warn(gpu.address, absl::StrCat("other processes are on it (", others, ")"),
         "stop them, unless they are a worker's job");
  }
  if (state.exclusive) {
    Warn(gpu.address, "it allows only one process at a time, so a job's sides cannot take turns",
         absl::StrCat("sudo nvidia-smi -i ", gpu.card_id, " -c DEFAULT"));
  }
  if (VendorOf(gpu) == &Amd() && !FindProgram("amd-smi").ok()) {
    Warn(gpu.address, "throttling cannot be detected without amd-smi", "put /opt/rocm/bin on PATH");
  }
}

void HostCheck::CheckLocks() {
  const absl::StatusOr<DeviceLocks> locks = DeviceLocks::Open();
  if (!locks.ok()) {
    return Fail("locks", std::string(locks.status().message()),
                "fix that folder's permissions, or set TANDEM_LOCK_DIR");
  }
  Ok("locks", "in " + locks->folder().string());
  for (const LocalDevice& gpu : gpus_) {
    if (std::string held = locks->WhoHas(DeviceLocks::OfGpu(gpu)); !held.empty()) {
      Ok("locks", std::move(held));
    }
  }
  const std::vector<int> cores = AllowedCores();
  if (const size_t owned = cores.size() - locks->FreeAmong(cores).size(); owned > 0) {
    Ok("locks", absl::StrCat("workers have ", owned, " of ", Counted(cores.size(), "core"), ": ",
                             locks->WhoHas(DeviceLocks::OfCores(cores))));
  }
}

void HostCheck::CheckFolder(const std::string& topic, const fs::path& folder, uint64_t enough_bytes,
                            const std::string& moved_by) {
  std::error_code error;
  fs::path existing = fs::absolute(folder, error);
  while (!Exists(existing) && existing.has_relative_path()) existing = existing.parent_path();
  if (!fs::is_directory(existing, error) || access(existing.c_str(), W_OK | X_OK) != 0) {
    return Fail(topic, absl::StrCat(folder.string(), " cannot be written"),
                "fix its permissions, or move it with " + moved_by);
  }
  const uint64_t free = fs::space(existing, error).available;
  std::string message = absl::StrCat(folder.string(), " has ", Gibibytes(free), " free");
  if (free >= enough_bytes) return Ok(topic, std::move(message));
  Warn(topic, std::move(message),
       absl::StrCat("large models need ", Gibibytes(enough_bytes), ": make room, or move it with ",
                    moved_by));
}

void HostCheck::CheckFolders(const fs::path& state_folder, const fs::path& cache_folder) {
  constexpr uint64_t kMinBytes = uint64_t{10} << 30U;
  // A job's files take up to three times its model's size, and the model may fill half of a GPU.
  uint64_t for_a_job = kMinBytes;
  for (const LocalDevice& gpu : gpus_) {
    for_a_job = std::max(for_a_job, gpu.device.memory_bytes() / 2 * 3);
  }
  CheckFolder("state folder", state_folder, for_a_job, "--state-dir");
  CheckFolder("cache folder", cache_folder, kMinBytes, "XDG_CACHE_HOME");
}

void HostCheck::CheckPrerequisites(const Environments& environments, const std::string& name) {
  const std::string topic = "python " + name;
  std::set<std::string> kinds = {std::string(kCpu)};
  for (const LocalDevice& gpu : gpus_) kinds.insert(gpu.device.kind());
  const std::string output =
      environments.RunModule(name, "prerequisites", absl::StrJoin(kinds, ",")).value_or("");
  const auto missing = nlohmann::json::parse(LastLines(output, 1, output.size()), nullptr, false);
  if (!missing.is_array()) {
    return Warn(topic, "what its backends need could not be checked", "see any error above");
  }
  for (const nlohmann::json& item : missing) {
    if (const std::string fix = item.value("fix", ""); fix.empty()) {
      Ok(topic, item.value("message", ""));
    } else {
      Warn(topic, item.value("message", ""), fix);
    }
  }
}

void HostCheck::CheckEnvironments(const Interpreters& interpreters, const fs::path& cache_folder,
                                  bool build_native, const std::stop_token& stop) {
  absl::StatusOr<Environments> environments = Environments::Create(interpreters, {}, cache_folder);
  if (!environments.ok()) {
    return Fail("python", std::string(environments.status().message()),
                "set XDG_CACHE_HOME to a folder that can be written");
  }
  for (const auto& [name, python] : interpreters) {
    const std::string topic = "python " + name;
    const std::string another = absl::StrCat(", or name another with --python ", name, "=PATH");
    const auto server = environments->Server({name}, stop);
    if (!server.ok()) {
      Fail(topic, std::string(server.status().message()),
           gpus_.empty() ? "install PyTorch 2.8 or later there" + another
                         : environments->SuggestFix(name, gpus_.front()));
      continue;
    }
    const v1::ServerHello& hello = (*server)->hello();
    const auto version = hello.versions().find("torch");
    Ok(topic, absl::StrCat(python.string(), " has PyTorch ",
                           version == hello.versions().end() ? "" : version->second, " for ",
                           absl::StrJoin(hello.device_kinds(), ", ")));
    std::set<std::string> cards;
    for (const LocalDevice& gpu : gpus_) {
      if (!cards.insert(gpu.device.name()).second) continue;
      if (const absl::Status usable = environments->Check(name, gpu, stop).status(); !usable.ok()) {
        Fail(topic, std::string(usable.message()), environments->SuggestFix(name, gpu));
      }
    }
    CheckPrerequisites(*environments, name);
    const auto native = environments->NativeRunner(name, build_native, stop);
    const std::string why(native.status().message());
    if (native.ok()) {
      Ok(topic, "its native runner is " + *native);
    } else if (build_native) {
      Fail(topic, "no native runner was built: " + why, "see docs/native.md for what it needs");
    } else {
      Warn(topic, "libtorch_* jobs cannot run: " + why, "run this again with --build-native");
    }
  }
}

}  // namespace tandem
