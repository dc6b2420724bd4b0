#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "core/batch/vocabulary.h"
#include "tandem/v1/job.pb.h"

namespace tandem {

// Why a job that is barred from some machines cannot run.
inline constexpr const char* kNowhereElse =
    "no connected worker can run it but those on which it has failed (--elsewhere)";

// What people mean by "the same worker". Its id would not do: that is new after a restart without
// its state folder, and for each command of the embedded mode.
inline std::string MachineOf(const v1::Worker& worker) {
  const v1::Device& device = worker.device();
  return absl::StrCat(worker.name(), "\n", worker.host(), "\n",
                      device.kind() == kCpu ? "" : device.id());
}

}  // namespace tandem
