// The checks of `tandem doctor`: finds what would spoil measurements on this host, with fixes.

#pragma once

#include <cstdint>
#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

#include "worker/device/local_device.h"
#include "worker/process/environments.h"

namespace tandem {

struct Diagnosis {
  // A warning makes numbers worse or some jobs impossible. A problem stops a worker.
  enum class Level { kOk, kWarning, kProblem };

  Level level = Level::kOk;
  // Such as "cuda:0" or "python default".
  std::string topic;
  std::string message;
  // Empty at the level kOk.
  std::string fix;
};

class HostCheck {
 public:
  // `root` is the folder that holds /sys, /proc and /dev.
  explicit HostCheck(std::filesystem::path root = "/") : root_(std::move(root)) {}

  void CheckCpu();
  void CheckGpus();
  void CheckLocks();
  // Call this after CheckGpus.
  void CheckFolders(const std::filesystem::path& state_folder,
                    const std::filesystem::path& cache_folder);
  // Starts each interpreter. Call this after CheckGpus.
  void CheckEnvironments(const Interpreters& interpreters,
                         const std::filesystem::path& cache_folder, bool build_native,
                         const std::stop_token& stop);

  void Ok(std::string topic, std::string message);
  void Warn(std::string topic, std::string message, std::string fix);
  void Fail(std::string topic, std::string message, std::string fix);

  const std::vector<LocalDevice>& gpus() const { return gpus_; }
  const std::vector<Diagnosis>& diagnoses() const { return diagnoses_; }

 private:
  void CheckGpu(const LocalDevice& gpu);
  void CheckFolder(const std::string& topic, const std::filesystem::path& folder,
                   uint64_t enough_bytes, const std::string& moved_by);
  void CheckPrerequisites(const Environments& environments, const std::string& name);

  std::filesystem::path root_;
  std::vector<LocalDevice> gpus_;
  std::vector<Diagnosis> diagnoses_;
};

}  // namespace tandem
