#include "streams.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <list>
#include <thread>

#include "process.h"

namespace simulator {
namespace {

// A sleep ends late by about 100 us, so the last part of a wait spins.
constexpr std::chrono::microseconds kSpin{500};

// Returns all streams, starting with each card's default stream. No stream is ever freed.
std::list<Stream>& AllStreams() {
  static auto* const kStreams = [] {
    auto* streams = new std::list<Stream>;
    for (int card = 0; card < kMaxCards; ++card) streams->push_back({.card = card});
    return streams;
  }();
  return *kStreams;
}

void NoteLoad(int card, Time start, Time end) {
  CardState& state = StateOf(card);
  ++state.launches;
  Time before = state.busy_until;
  while (before < end && !state.busy_until.compare_exchange_weak(before, end)) {
  }
  if (ProcessSettings().power_capped && before < end) {
    state.power_capped_nanoseconds += (end - std::max(start, before)).count();
  }
}

cudaError_t Synchronize(const std::function<std::vector<Stream*>()>& streams) {
  Time end;
  const cudaError_t error = WithContext([&] {
    for (Stream* stream : streams()) {
      if (const cudaError_t refusal = RefuseDuringCapture(*stream)) return refusal;
      end = std::max(end, stream->end.time);
    }
    return cudaSuccess;
  });
  if (error == cudaSuccess) WaitUntil(end);
  return error;
}

}  // namespace

Stream& StreamOf(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy || handle == cudaStreamPerThread) {
    return *std::next(AllStreams().begin(), CurrentDevice().card);
  }
  return *reinterpret_cast<Stream*>(handle);
}

std::vector<Stream*> StreamsOfCurrentDevice() {
  std::vector<Stream*> streams;
  for (Stream& stream : AllStreams()) {
    if (stream.card == CurrentDevice().card) streams.push_back(&stream);
  }
  return streams;
}

cudaError_t RefuseDuringCapture(Stream& stream) {
  if (!stream.end.capture) return cudaSuccess;
  stream.end.capture->is_invalidated = true;
  return cudaErrorStreamCaptureUnsupported;
}

cudaError_t Launch(cudaStream_t handle, Duration length, std::function<void()> compute,
                   Time issued) {
  return WithContext([&] {
    Stream& stream = StreamOf(handle);
    if (Capture* capture = stream.end.capture.get()) {
      if (capture->is_invalidated) return cudaErrorStreamCaptureInvalidated;
      stream.end.offset += length;
      capture->graph->steps.push_back(std::move(compute));
      return cudaSuccess;
    }
    const Time start = std::max(issued, stream.end.time);
    stream.end.time = start + length;
    NoteLoad(stream.card, start, stream.end.time);
    return cudaSuccess;
  });
}

Duration KernelLength(uint64_t bytes) {
  const Settings& settings = ProcessSettings();
  return FromSeconds(settings.kernel_seconds + bytes / settings.bytes_per_second);
}

void SaveIfCapturing(cudaStream_t handle, void* address, size_t bytes) {
  WithContext([&] {
    if (Capture* capture = StreamOf(handle).end.capture.get()) {
      const char* first = static_cast<const char*>(address);
      capture->saved.push_back({address, {first, first + bytes}});
    }
    return cudaSuccess;
  });
}

void WaitUntil(Time time) {
  ++StateOf(CurrentDevice().card).synchronizations;
  std::this_thread::sleep_until(time - kSpin);
  while (Clock::now() < time) {
  }
}

extern "C" {

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return cudaSuccess;
}

// Every stream is non-blocking, as PyTorch's are: none waits for the default stream.
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* handle, unsigned /*flags*/, int priority) {
  return WithContext([&] {
    AllStreams().push_back({.card = CurrentDevice().card, .priority = priority});
    *handle = reinterpret_cast<cudaStream_t>(&AllStreams().back());
    return cudaSuccess;
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* handle, unsigned flags) {
  return cudaStreamCreateWithPriority(handle, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t* handle) { return cudaStreamCreateWithFlags(handle, 0); }

// The stream stays, since its queued work still delays cudaDeviceSynchronize().
cudaError_t cudaStreamDestroy(cudaStream_t /*handle*/) { return cudaSuccess; }

cudaError_t cudaStreamGetPriority(cudaStream_t handle, int* priority) {
  return WithContext([&] {
    *priority = StreamOf(handle).priority;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  return WithContext([&] {
    Stream& stream = StreamOf(handle);
    if (const cudaError_t refusal = RefuseDuringCapture(stream)) return refusal;
    return stream.end.time <= Clock::now() ? cudaSuccess : cudaErrorNotReady;
  });
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  return Synchronize([&] { return std::vector{&StreamOf(handle)}; });
}

cudaError_t cudaDeviceSynchronize() { return Synchronize(StreamsOfCurrentDevice); }

}  // extern "C"
}  // namespace simulator
