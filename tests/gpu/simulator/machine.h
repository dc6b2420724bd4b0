// The simulated machine's settings, and the state that its processes share. Both are files in the
// folder $CUDA_SIMULATOR, which the simulated CUDA library and nvidia-smi read.

#ifndef TANDEM_TESTS_GPU_SIMULATOR_MACHINE_H_
#define TANDEM_TESTS_GPU_SIMULATOR_MACHINE_H_

#include <sys/types.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace simulator {

// CLOCK_MONOTONIC, which is the same in every process.
using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;
using Time = Clock::time_point;

inline constexpr int kMaxCards = 8;
inline constexpr int kMaxProcesses = 64;
inline constexpr int kBusyMegahertz = 1980;
inline constexpr int kIdleMegahertz = 345;
inline constexpr int kMemoryMegahertz = 2619;
inline constexpr int kCudaVersion = 13000;
inline constexpr uint64_t kMebibyte = 1 << 20;

// `Settings` in machine.py describes each field.
struct Settings {
  std::string name;
  int cards = 0;
  bool mig = false;
  uint64_t memory_bytes = 0;
  uint64_t context_bytes = 0;
  double kernel_seconds = 0;
  double bytes_per_second = 0;
  double flush_seconds = 0;
  double idle_after_seconds = 0;
  bool power_capped = false;
};

Settings ReadSettings();

Duration FromSeconds(double seconds);

// Returns the byte that is repeated 16 times to form a card's UUID.
int UuidByte(int card);
std::string CardUuid(int card);
std::string InstanceUuid(int card);
int PciBus(int card);

// Returns the cards that $CUDA_VISIBLE_DEVICES selects, in the variable's order.
std::vector<int> VisibleCards(const Settings& settings);

// One card's part of the shared file, which starts as zeros.
struct CardState {
  // When the last work that any process has launched ends.
  std::atomic<Time> busy_until;
  std::atomic<int64_t> power_capped_nanoseconds;
  std::atomic<int> locked_megahertz;
  std::atomic<int64_t> launches;
  std::atomic<int64_t> synchronizations;
  std::atomic<int64_t> graph_captures;
  std::atomic<int64_t> graph_launches;
  // Each process holds a file lock on its entry. The kernel releases the lock when the process
  // ends, and an entry without a lock is ignored.
  std::array<std::atomic<uint64_t>, kMaxProcesses> bytes_of_process;
};

CardState& StateOf(int card);

// Returns this process's new entry, set to zero, or null if all are taken.
std::atomic<uint64_t>* ClaimEntry(int card);

// Returns the bytes that each other process holds on the card.
std::map<pid_t, uint64_t> OtherProcessesOn(int card);
uint64_t BytesOfOtherProcesses(int card);

// A lock that keeps every other process from allocating device memory.
class AllocationLock {
 public:
  AllocationLock();
  AllocationLock(const AllocationLock&) = delete;
  AllocationLock& operator=(const AllocationLock&) = delete;
  ~AllocationLock();
};

}  // namespace simulator

#endif  // TANDEM_TESTS_GPU_SIMULATOR_MACHINE_H_
