#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/process.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// A device of this host.
struct LocalDevice {
  // The value of --device, such as "cpu" or "cuda:0".
  std::string address;
  v1::Device device;
  // The variables that restrict a process to this device.
  EnvChanges env;
  // Identifies the whole card to the vendor's tool: a UUID for NVIDIA, otherwise a PCI address.
  std::string card_id;
  // The index of this instance, partition or tile within the card.
  std::optional<int> part;
  // Intel only: this device's tiles, numbered within the card.
  std::vector<int> tiles;
  // The number under which the driver or the tool lists this device's processes.
  std::string process_key;
  std::string driver_version;
  // NVIDIA only, such as 9.0.
  std::optional<double> compute_capability;
};

}  // namespace tandem
