#pragma once

#include <string>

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
};

}  // namespace tandem
