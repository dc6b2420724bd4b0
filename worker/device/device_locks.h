// Keeps a host's workers off each other's GPUs and cores. A lock ends with its process.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/fd.h"
#include "worker/device/local_device.h"

namespace tandem {

class DeviceLocks {
 public:
  // A GPU or a core, which only one worker at a time may hold.
  struct Resource {
    std::string file;
    // Such as "cuda:0" or "core 3".
    std::string words;
  };
  static std::vector<Resource> OfGpu(const LocalDevice& gpu);
  static std::vector<Resource> OfCores(const std::vector<int>& cores);

  // Opens $TANDEM_LOCK_DIR, or else a folder that all of the host's users share.
  static absl::StatusOr<DeviceLocks> Open();
  static absl::StatusOr<DeviceLocks> Open(const std::filesystem::path& folder);

  const std::filesystem::path& folder() const { return folder_; }

  // Locks all the resources or none, for as long as this object lives. If a resource is taken,
  // returns ALREADY_EXISTS with the name of its holder.
  absl::Status Take(const std::vector<Resource>& resources, const std::string& worker_name);

  // Returns the message with which Take would fail, or "" if all the resources are free.
  std::string WhoHas(const std::vector<Resource>& resources) const;
  std::vector<int> FreeAmong(std::vector<int> cores) const;

  // Opens a file in the lock folder that any user may lock and write.
  absl::StatusOr<Fd> OpenFile(const std::string& name) const;

 private:
  explicit DeviceLocks(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path folder_;
  std::vector<Fd> held_;
};

}  // namespace tandem
