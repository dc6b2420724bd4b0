#include "worker/checkup.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "core/text.h"
#include "worker/cpu.h"
#include "worker/device_locks.h"
#include "worker/device_probe.h"
#include "worker/gpus.h"
#include "worker/memory_cgroup.h"
#include "worker/vendors/common.h"

namespace tandem {
namespace {

std::string TextOf(const fs::path& file) {
  return std::string(absl::StripAsciiWhitespace(ReadFile(file).value_or("")));
}

std::string Gibibytes(uint64_t bytes) {
  return absl::StrFormat("%.1f GiB", static_cast<double>(bytes) / (1U << 30U));
}

// Display controllers and accelerators, but for a processor's own graphics, which is on bus 0.
size_t CountCards(const Vendor& vendor, const fs::path& root) {
  return std::ranges::count_if(ListFolder(root / "sys/bus/pci/devices"), [&](const fs::path& card) {
    const std::string kind = TextOf(card / "class");
    return TextOf(card / "vendor") == vendor.pci_vendor &&
           (kind.starts_with("0x03") || kind.starts_with("0x12")) &&
           (&vendor != &Intel() || card.filename() != "0000:00:02.0");
  });
}

std::string Masks() {
  std::vector<std::string> masks;
  for (const char* name : {"NVIDIA_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                           "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"}) {
    if (const char* value = std::getenv(name)) masks.push_back(absl::StrCat(name, "=", value));
  }
  return absl::StrJoin(masks, " ");
}

}  // namespace

void Checkup::Ok(std::string subject, std::string message) {
  diagnoses_.push_back({Diagnosis::Level::kOk, std::move(subject), std::move(message), ""});
}

void Checkup::Warn(std::string subject, std::string message, std::string fix) {
  diagnoses_.push_back(
      {Diagnosis::Level::kWarning, std::move(subject), std::move(message), std::move(fix)});
}

void Checkup::Fail(std::string subject, std::string message, std::string fix) {
  diagnoses_.push_back(
      {Diagnosis::Level::kProblem, std::move(subject), std::move(message), std::move(fix)});
}

void Checkup::CheckCpu() {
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
           "lift the CPU limit, or give the worker no more --cores than that");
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
  Ok("memory", cgroup.ok() ? "a job's limit is kept by a cgroup"
                           : absl::StrCat("a job's limit is kept by polling, as ",
                                          cgroup.status().message()));
}

void Checkup::CheckGpus() {
  for (const Vendor* vendor : Vendors()) {
    const std::string subject(vendor->kind);
    const absl::StatusOr<std::vector<LocalDevice>> found = GpusOf(*vendor, root_);
    const size_t cards = CountCards(*vendor, root_);
    if (found.ok() && !found->empty()) {
      for (const LocalDevice& gpu : *found) CheckGpu(gpu);
      gpus_.insert(gpus_.end(), found->begin(), found->end());
    } else if (found.ok() && !Masks().empty()) {
      Warn(subject, absl::StrCat("no ", vendor->name, " GPU is left by ", Masks()),
           "unset that, or ask Slurm or Kubernetes for a GPU");
    } else if (cards > 0 || !(found.ok() || absl::IsNotFound(found.status()))) {
      Fail(subject,
           absl::StrCat("no ", vendor->name, " GPU can be used, of ", cards, " on the PCI bus",
                        found.ok() ? "" : ": ", found.status().message()),
           absl::StrCat("it needs ", vendor->needs));
    }
  }
  if (gpus_.empty()) return Ok("gpu", "none is in use; workers can run on the CPU");
  if (AllowedCores().size() < gpus_.size()) {
    Warn("cpu", "there are fewer cores than GPUs, so their workers would disturb each other",
         "allow more cores, or start workers for fewer GPUs");
  }
  if (!GetEnv("SLURM_JOB_ID").empty() && Masks().empty()) {
    Warn("gpu", "Slurm has granted this job no GPU, so these may be another job's",
         "submit with --gres=gpu:N or --exclusive");
  }
}

void Checkup::CheckGpu(const LocalDevice& gpu) {
  const v1::Device& device = gpu.device;
  std::vector<std::string> facts = {
      device.name(), device.partition(),
      device.memory_bytes() > 0 ? Gibibytes(device.memory_bytes()) : "", device.id(),
      gpu.driver_version.empty() ? "" : "driver " + gpu.driver_version};
  std::erase(facts, "");
  Ok(gpu.address, absl::StrJoin(facts, ", "));
  const DeviceState state = DeviceProbe(gpu, root_).Read();
  if (!state.sickness.empty()) {
    Fail(gpu.address, "it is sick: " + state.sickness,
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
    Warn(gpu.address, "it admits one process at a time, so a job's sides cannot take turns",
         absl::StrCat("sudo nvidia-smi -i ", gpu.card, " -c DEFAULT"));
  }
  if (VendorOf(gpu) == &Amd() && !FindProgram("amd-smi").ok()) {
    Warn(gpu.address, "throttling goes unseen without amd-smi", "put /opt/rocm/bin on PATH");
  }
}

void Checkup::CheckLocks() {
  const absl::StatusOr<DeviceLocks> locks = DeviceLocks::Open();
  if (!locks.ok()) {
    return Fail("locks", std::string(locks.status().message()),
                "mend that folder's permissions, or set TANDEM_LOCK_DIR");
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

void Checkup::CheckFolder(const std::string& subject, const fs::path& folder,
                          const std::string& moved_by) {
  // A large model's weights, and its outputs for each side and the reference.
  constexpr uint64_t kEnoughBytes = uint64_t{10} << 30U;
  std::error_code error;
  fs::path existing = fs::absolute(folder, error);
  while (!Exists(existing) && existing.has_relative_path()) existing = existing.parent_path();
  if (!fs::is_directory(existing, error) || access(existing.c_str(), W_OK | X_OK) != 0) {
    return Fail(subject, absl::StrCat(folder.string(), " cannot be written"),
                "mend its permissions, or move it with " + moved_by);
  }
  const uint64_t free = fs::space(existing, error).available;
  std::string message = absl::StrCat(folder.string(), " has ", Gibibytes(free), " free");
  if (free >= kEnoughBytes) return Ok(subject, std::move(message));
  Warn(subject, std::move(message),
       "large models need more: make room, or move it with " + moved_by);
}

void Checkup::CheckCompiler(const std::string& subject, const fs::path& python) {
  const auto has = [&](const std::string& program) {
    return FindProgram(program).ok() || FindProgram(python.parent_path() / program).ok();
  };
  const std::string compiler = GetEnv("CXX").empty() ? "g++" : GetEnv("CXX");
  if (!has(compiler.substr(0, compiler.find(' ')))) {
    Warn(subject, absl::StrCat("there is no ", compiler, ", which Inductor needs"),
         "install a C++ compiler, or name one in CXX");
  }
}

void Checkup::CheckEnvironments(const Interpreters& interpreters, const fs::path& cache_folder,
                                bool build_native, const std::stop_token& stop) {
  absl::StatusOr<Environments> environments = Environments::Create(interpreters, {}, cache_folder);
  if (!environments.ok()) {
    return Fail("python", std::string(environments.status().message()),
                "set XDG_CACHE_HOME to a folder that can be written");
  }
  for (const auto& [name, python] : interpreters) {
    const std::string subject = "python " + name;
    const std::string another = absl::StrCat(", or name another with --python ", name, "=PATH");
    const auto server = environments->StartServer({name}, stop);
    if (!server.ok()) {
      Fail(subject, std::string(server.status().message()),
           "install PyTorch 2.8 or later there" + another);
      continue;
    }
    const v1::ServerHello& hello = (*server)->hello();
    const auto version = hello.versions().find("torch");
    Ok(subject, absl::StrCat(python.string(), " has PyTorch ",
                             version == hello.versions().end() ? "" : version->second, " for ",
                             absl::StrJoin(hello.device_kinds(), ", ")));
    std::set<std::string> kinds;
    for (const LocalDevice& gpu : gpus_) kinds.insert(gpu.device.kind());
    for (const std::string& kind : kinds) {
      if (std::ranges::find(hello.device_kinds(), kind) == hello.device_kinds().end()) {
        Fail(subject, "its PyTorch was not built for " + kind,
             absl::StrCat("install a ", kind, " build", another));
      } else if (!hello.versions().contains("triton")) {
        Warn(subject, "there is no Triton, which Inductor needs on a GPU",
             "install the Triton that this PyTorch asks for");
      }
    }
    CheckCompiler(subject, python);
    const auto native = environments->NativeRunner(name, build_native, stop);
    const std::string why(native.status().message());
    if (native.ok()) {
      Ok(subject, "its native runner is " + *native);
    } else if (build_native) {
      Fail(subject, "no native runner was built: " + why, "see docs/native.md for what it needs");
    } else {
      Warn(subject, "libtorch_* jobs cannot run: " + why, "run this again with --build-native");
    }
  }
}

}  // namespace tandem
