#include "machine.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace simulator {
namespace {

constexpr size_t kSharedBytes = kMaxCards * sizeof(CardState);
constexpr off_t kAllocationLockByte = kMaxCards * kMaxProcesses;

[[noreturn]] void Die(const std::string& path) {
  std::perror(("The GPU simulator cannot open " + path).c_str());
  std::abort();
}

std::string PathOf(const std::string& file) {
  const char* folder = std::getenv("CUDA_SIMULATOR");
  return std::string(folder != nullptr ? folder : "$CUDA_SIMULATOR") + "/" + file;
}

// Returns the state file. It is never closed, since that would release all this process's locks.
int SharedFile() {
  static const int kFile = [] {
    const std::string path = PathOf("state");
    const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0 || ftruncate(file, kSharedBytes) != 0) Die(path);
    return file;
  }();
  return kFile;
}

struct flock LockOn(off_t byte, int16_t type = F_WRLCK) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1, .l_pid = 0};
}

std::string UuidOf(int byte) {
  std::array<char, 3> digits{};
  std::snprintf(digits.data(), digits.size(), "%02x", static_cast<uint8_t>(byte));
  std::string uuid;
  for (int i = 0; i < 16; ++i) {
    if (i == 4 || i == 6 || i == 8 || i == 10) uuid += '-';
    uuid += digits.data();
  }
  return uuid;
}

}  // namespace

Settings ReadSettings() {
  const std::string path = PathOf("settings");
  std::ifstream file(path);
  if (!file) Die(path);
  std::map<std::string, std::string> values;
  for (std::string key; file >> key >> std::ws;) std::getline(file, values[key]);
  const auto number = [&](const char* key) { return std::stod(values.at(key)); };
  return {.name = values.at("name"),
          .cards = static_cast<int>(number("cards")),
          .mig = values.at("mig") == "True",
          .memory_bytes = static_cast<uint64_t>(number("memory_mib") * kMebibyte),
          .context_bytes = static_cast<uint64_t>(number("context_mib") * kMebibyte),
          .kernel_seconds = number("kernel_seconds"),
          .bytes_per_second = number("bytes_per_second"),
          .flush_seconds = number("flush_seconds"),
          .idle_after_seconds = number("idle_after_seconds"),
          .power_capped = values.at("power_capped") == "True"};
}

Duration FromSeconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

int UuidByte(int card) { return 0x10 + card; }
std::string CardUuid(int card) { return "GPU-" + UuidOf(UuidByte(card)); }
std::string InstanceUuid(int card) { return "MIG-" + UuidOf(0xa0 + card); }
int PciBus(int card) { return 0x10 + card; }

std::vector<int> VisibleCards(const Settings& settings) {
  std::vector<int> visible;
  const char* mask = std::getenv("CUDA_VISIBLE_DEVICES");
  if (mask == nullptr) {
    for (int card = 0; card < settings.cards; ++card) visible.push_back(card);
    return visible;
  }
  std::istringstream entries(mask);
  for (std::string entry; std::getline(entries, entry, ',');) {
    const auto is_named = [&](int card) {
      return entry == std::to_string(card) || (settings.mig && entry == InstanceUuid(card)) ||
             (entry.starts_with("GPU-") && CardUuid(card).starts_with(entry));
    };
    int card = 0;
    while (card < settings.cards && !is_named(card)) ++card;
    // CUDA ignores everything from the first entry that names no card.
    if (card == settings.cards) break;
    visible.push_back(card);
  }
  return visible;
}

CardState& StateOf(int card) {
  static void* const kShared =
      mmap(nullptr, kSharedBytes, PROT_READ | PROT_WRITE, MAP_SHARED, SharedFile(), 0);
  if (kShared == MAP_FAILED) Die(PathOf("state"));
  return static_cast<CardState*>(kShared)[card];
}

std::atomic<uint64_t>* ClaimEntry(int card) {
  for (int entry = 0; entry < kMaxProcesses; ++entry) {
    struct flock lock = LockOn(card * kMaxProcesses + entry);
    if (fcntl(SharedFile(), F_SETLK, &lock) != 0) continue;
    std::atomic<uint64_t>& bytes = StateOf(card).bytes_of_process[entry];
    bytes = 0;
    return &bytes;
  }
  return nullptr;
}

std::map<pid_t, uint64_t> OtherProcessesOn(int card) {
  std::map<pid_t, uint64_t> processes;
  for (int entry = 0; entry < kMaxProcesses; ++entry) {
    struct flock lock = LockOn(card * kMaxProcesses + entry);
    if (fcntl(SharedFile(), F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) {
      processes[lock.l_pid] = StateOf(card).bytes_of_process[entry];
    }
  }
  return processes;
}

uint64_t BytesOfOtherProcesses(int card) {
  uint64_t total = 0;
  for (const auto& [pid, bytes] : OtherProcessesOn(card)) total += bytes;
  return total;
}

AllocationLock::AllocationLock() {
  struct flock lock = LockOn(kAllocationLockByte);
  while (fcntl(SharedFile(), F_SETLKW, &lock) != 0 && errno == EINTR) {
  }
}

AllocationLock::~AllocationLock() {
  struct flock lock = LockOn(kAllocationLockByte, F_UNLCK);
  fcntl(SharedFile(), F_SETLK, &lock);
}

}  // namespace simulator
