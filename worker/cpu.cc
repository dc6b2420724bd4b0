#include "worker/cpu.h"

#include <sched.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "core/text.h"
#include "core/vocabulary.h"
#include "worker/process_tree.h"

namespace tandem {
namespace {

std::string ProcessorName() {
  const std::string info = ReadFile("/proc/cpuinfo").value_or("");
  for (const std::string_view line : absl::StrSplit(info, '\n')) {
    if (line.starts_with("model name")) {
      return ToValidUtf8(absl::StripAsciiWhitespace(line.substr(line.find(':') + 1)));
    }
  }
  return "CPU";
}

}  // namespace

std::vector<int> AllowedCores() {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof(allowed), &allowed);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

absl::Status ConfineToCores(std::string_view list) {
  const std::vector<int> allowed = AllowedCores();
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  for (const std::string_view range : absl::StrSplit(list, ',')) {
    const std::vector<std::string_view> ends = absl::StrSplit(range, absl::MaxSplits('-', 1));
    int first = 0;
    int last = 0;
    if (!absl::SimpleAtoi(ends.front(), &first) || !absl::SimpleAtoi(ends.back(), &last) ||
        first > last) {
      return absl::InvalidArgumentError(
          absl::StrCat("--cores: '", Printable(list), "' is not a list such as 0-3,8"));
    }
    for (int core = first; core <= last; ++core) {
      if (!std::ranges::binary_search(allowed, core)) {
        return absl::InvalidArgumentError(absl::StrCat(
            "--cores: core ", core, " is not among those allowed: ", absl::StrJoin(allowed, ",")));
      }
      CPU_SET(core, &chosen);
    }
  }
  if (sched_setaffinity(0, sizeof(chosen), &chosen) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "--cores");
}

uint64_t HostMemoryBytes() {
  uint64_t bytes = 1024 * NumberAfter("/proc/meminfo", "MemTotal:");
  for (const char* file :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (const uint64_t limit = NumberAfter(file, ""); limit > 0) bytes = std::min(bytes, limit);
  }
  return bytes;
}

LocalDevice CpuDevice() {
  const std::vector<int> cores = AllowedCores();
  LocalDevice cpu{.address = std::string(kCpu),
                  .env = {{"CUDA_VISIBLE_DEVICES", ""}, {"ROCR_VISIBLE_DEVICES", ""}}};
  cpu.device.set_kind(kCpu);
  cpu.device.set_name(ProcessorName());
  cpu.device.set_id(absl::StrJoin(cores, ","));
  cpu.device.set_memory_bytes(HostMemoryBytes());
  cpu.device.set_cores(cores.size());
  return cpu;
}

}  // namespace tandem
