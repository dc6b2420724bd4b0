// Streams on a virtual clock. A stream is the time at which its queue will be empty. A launch
// advances that time and returns at once; only a synchronization waits. The launching thread
// computes the launch's values immediately.

#ifndef TANDEM_TESTS_GPU_SIMULATOR_STREAMS_H_
#define TANDEM_TESTS_GPU_SIMULATOR_STREAMS_H_

#include <driver_types.h>

#include <functional>
#include <memory>
#include <vector>

#include "machine.h"

namespace simulator {

struct Graph {
  // The duration of the longest chain of launches.
  Duration length{};
  // The function that computes each launch's values, in the order of capture.
  std::vector<std::function<void()>> steps;
};

// A graph that is being captured. Its launches compute their values too, because later operators
// need real indices and shapes. Their writes are undone when the capture ends.
struct Capture {
  struct SavedMemory {
    void* address;
    std::vector<char> content;
  };

  uint64_t id = 0;
  bool is_invalidated = false;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  std::vector<SavedMemory> saved;
};

// A point in a stream's queue: a time or, during a capture, a distance from the graph's start.
struct Position {
  Time time;
  std::shared_ptr<Capture> capture;
  Duration offset{};
};

struct Stream {
  int card = 0;
  int priority = 0;
  Position end;
};

// These three functions need the process's mutex and a context.
Stream& StreamOf(cudaStream_t handle);
std::vector<Stream*> StreamsOfCurrentDevice();
// Fails, and invalidates the capture, if the stream is being captured.
cudaError_t RefuseDuringCapture(Stream& stream);

// Queues work that the host issued at `issued`. A capture keeps `compute` for its replays.
cudaError_t Launch(cudaStream_t handle, Duration length, std::function<void()> compute = {},
                   Time issued = Clock::now());

// Returns the duration of a kernel that reads and writes `bytes` in total.
Duration KernelLength(uint64_t bytes);

// Call this before writing to device memory, so that a capture can undo the write.
void SaveIfCapturing(cudaStream_t handle, void* address, size_t bytes);

// Blocks the host, and counts as a synchronization. Call it without the process's mutex.
void WaitUntil(Time time);

}  // namespace simulator

#endif  // TANDEM_TESTS_GPU_SIMULATOR_STREAMS_H_
