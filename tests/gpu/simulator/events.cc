// The runtime's events. An event is a copy of a stream's position.

#include <cuda_runtime_api.h>

#include <algorithm>

#include "process.h"
#include "streams.h"

namespace simulator {
namespace {

struct Event {
  bool is_timed = false;
  bool is_recorded = false;
  Position position;
};

Event& EventOf(cudaEvent_t handle) { return *reinterpret_cast<Event*>(handle); }

cudaError_t StatusOf(const Event& event) {
  if (event.position.capture) return cudaErrorCapturedEvent;
  return event.position.time <= Clock::now() ? cudaSuccess : cudaErrorNotReady;
}

}  // namespace

extern "C" {

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* handle, unsigned flags) {
  return WithContext([&] {
    const bool is_timed = (flags & cudaEventDisableTiming) == 0;
    *handle = reinterpret_cast<cudaEvent_t>(new Event{.is_timed = is_timed});
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreate(cudaEvent_t* handle) { return cudaEventCreateWithFlags(handle, 0); }

cudaError_t cudaEventDestroy(cudaEvent_t handle) {
  delete &EventOf(handle);
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t handle, cudaStream_t stream) {
  return WithContext([&] {
    Event& event = EventOf(handle);
    event.is_recorded = true;
    event.position = StreamOf(stream).end;
    event.position.time = std::max(event.position.time, Clock::now());
    return cudaSuccess;
  });
}

// The only flag, which makes a graph's replays record the event, is not supported.
cudaError_t cudaEventRecordWithFlags(cudaEvent_t handle, cudaStream_t stream, unsigned flags) {
  return flags == 0 ? cudaEventRecord(handle, stream) : Report(cudaErrorNotSupported);
}

cudaError_t cudaEventQuery(cudaEvent_t handle) {
  return WithContext([&] { return StatusOf(EventOf(handle)); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t handle) {
  const cudaError_t status = cudaEventQuery(handle);
  if (status != cudaSuccess && status != cudaErrorNotReady) return status;
  WaitUntil(EventOf(handle).position.time);
  return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return WithContext([&] {
    for (const Event* event : {&EventOf(start), &EventOf(end)}) {
      if (!event->is_timed || !event->is_recorded) return cudaErrorInvalidResourceHandle;
      if (const cudaError_t status = StatusOf(*event)) return status;
    }
    const Duration elapsed = EventOf(end).position.time - EventOf(start).position.time;
    *milliseconds = std::chrono::duration<float, std::milli>(elapsed).count();
    return cudaSuccess;
  });
}

// Waiting for a captured event makes a stream part of that capture.
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t handle, unsigned /*flags*/) {
  return WithContext([&] {
    Position& end = StreamOf(stream).end;
    const Event& event = EventOf(handle);
    const Position& awaited = event.position;
    if (!awaited.capture) {
      if (end.capture && event.is_recorded) return cudaErrorStreamCaptureIsolation;
      end.time = std::max(end.time, awaited.time);
      return cudaSuccess;
    }
    // A capture without a graph has already ended.
    if (!awaited.capture->graph) return cudaErrorInvalidValue;
    if (end.capture && end.capture != awaited.capture) return cudaErrorStreamCaptureMerge;
    end.capture = awaited.capture;
    end.offset = std::max(end.offset, awaited.offset);
    return cudaSuccess;
  });
}

}  // extern "C"
}  // namespace simulator
