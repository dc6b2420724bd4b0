#include "worker/device/core_shares.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "worker/device/cpu.h"

namespace tandem {
namespace {

using Cores = std::vector<int>;

// Returns the cores of `among` that the file lists.
Cores Listed(const fs::path& file, const Cores& among) {
  const Cores listed =
      ParseCores(absl::StripAsciiWhitespace(ReadFile(file).value_or(""))).value_or(Cores());
  Cores both;
  std::ranges::set_intersection(listed, among, std::back_inserter(both));
  return both;
}

// Groups the hardware threads in `cores` by physical core.
std::vector<Cores> PhysicalCores(const Cores& cores, const fs::path& root) {
  std::set<Cores> physical;
  for (const int core : cores) {
    const Cores threads = Listed(
        root / absl::StrCat("sys/devices/system/cpu/cpu", core, "/topology/thread_siblings_list"),
        cores);
    physical.insert(threads.empty() ? Cores{core} : threads);
  }
  return {physical.begin(), physical.end()};
}

// Splits `units` evenly into the shares of the given devices. Returns false if there are too few
// units.
bool Distribute(const std::vector<Cores>& units, const std::vector<size_t>& device_indexes,
                std::vector<Cores>& shares) {
  const size_t each = units.size() / device_indexes.size();
  for (size_t i = 0; i < device_indexes.size(); ++i) {
    Cores& share = shares[device_indexes[i]];
    share.clear();
    for (size_t unit = i * each; unit < (i + 1) * each; ++unit) {
      share.insert(share.end(), units[unit].begin(), units[unit].end());
    }
    std::ranges::sort(share);
  }
  return each > 0;
}

}  // namespace

std::vector<Cores> ShareCores(const std::vector<LocalDevice>& devices, const Cores& cores,
                              const fs::path& root) {
  std::vector<Cores> shares(devices.size());
  if (devices.empty()) return shares;
  std::map<Cores, std::vector<size_t>> devices_by_near_cores;
  for (size_t i = 0; i < devices.size(); ++i) {
    const std::string& address = devices[i].device.pci_address();
    devices_by_near_cores[Listed(root / "sys/bus/pci/devices" / address / "local_cpulist", cores)]
        .push_back(i);
  }
  std::set<int> assigned;
  if (std::ranges::all_of(devices_by_near_cores, [&](const auto& group) {
        const auto& [near, device_indexes] = group;
        return std::ranges::all_of(near, [&](int core) { return assigned.insert(core).second; }) &&
               Distribute(PhysicalCores(near, root), device_indexes, shares);
      })) {
    return shares;
  }
  std::vector<size_t> all(devices.size());
  std::iota(all.begin(), all.end(), 0);
  if (Distribute(PhysicalCores(cores, root), all, shares)) return shares;
  std::vector<Cores> threads;
  threads.reserve(cores.size());
  for (const int core : cores) threads.push_back({core});
  Distribute(threads, all, shares);
  return shares;
}

}  // namespace tandem
