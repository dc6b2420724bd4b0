#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/process.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// A device of this host.
struct LocalDevice {
  // As --device takes it: "cpu", or such as "cuda:0".
  std::string address;
  v1::Device device;
  // Confines a process to it.
  EnvChanges env;
  // The whole card, as its vendor's tool takes it.
  std::string card;
  // Which of the card's instances, partitions or tiles it is.
  std::optional<int> part;
  // The tiles that it has, numbered within the card. Empty unless it is Intel's.
  std::vector<int> tiles;
  // The number by which its driver or tool lists its processes.
  std::string process_key;
  std::string driver_version;
  // NVIDIA's, such as 9.0.
  std::optional<double> compute_capability;
};

}  // namespace tandem
