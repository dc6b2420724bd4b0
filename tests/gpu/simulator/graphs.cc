// The runtime's functions that capture and launch graphs.

#include <cuda_runtime_api.h>

#include <algorithm>

#include "process.h"
#include "streams.h"

namespace simulator {
namespace {

// Removes every stream from the capture. Returns whether `origin` waited for all their work.
bool ReleaseStreams(const Position& origin) {
  bool all_joined = true;
  for (Stream* stream : StreamsOfCurrentDevice()) {
    if (stream->end.capture != origin.capture) continue;
    all_joined = all_joined && stream->end.offset <= origin.offset;
    stream->end = {.time = stream->end.time};
  }
  return all_joined;
}

void UndoWrites(Capture& capture) {
  for (; !capture.saved.empty(); capture.saved.pop_back()) {
    const auto& [address, content] = capture.saved.back();
    std::ranges::copy(content, static_cast<char*>(address));
  }
}

void Compute(const Graph& graph) {
  for (const std::function<void()>& step : graph.steps) {
    if (step) step();
  }
}

}  // namespace

extern "C" {

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  thread_local cudaStreamCaptureMode current = cudaStreamCaptureModeGlobal;
  std::swap(current, *mode);
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t handle, cudaStreamCaptureMode /*mode*/) {
  return WithContext([&] {
    if (handle == nullptr) return cudaErrorStreamCaptureUnsupported;
    Stream& stream = StreamOf(handle);
    if (stream.end.capture) return cudaErrorIllegalState;
    static uint64_t last_id = 0;
    stream.end.capture = std::make_shared<Capture>();
    stream.end.capture->id = ++last_id;
    ++StateOf(stream.card).graph_captures;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamEndCapture(cudaStream_t handle, cudaGraph_t* captured) {
  *captured = nullptr;
  return WithContext([&] {
    const Position origin = StreamOf(handle).end;
    if (!origin.capture) return cudaErrorIllegalState;
    const bool all_joined = ReleaseStreams(origin);
    UndoWrites(*origin.capture);
    std::unique_ptr<Graph> graph = std::move(origin.capture->graph);
    if (origin.capture->is_invalidated) return cudaErrorStreamCaptureInvalidated;
    if (!all_joined) return cudaErrorStreamCaptureUnjoined;
    graph->length = origin.offset;
    *captured = reinterpret_cast<cudaGraph_t>(graph.release());
    return cudaSuccess;
  });
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t handle, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** /*dependencies*/,
                                     const cudaGraphEdgeData** /*edges*/,
                                     size_t* dependency_count) {
  return WithContext([&] {
    const Capture* capture = StreamOf(handle).end.capture.get();
    *status = cudaStreamCaptureStatusNone;
    if (capture == nullptr) return cudaSuccess;
    *status = capture->is_invalidated ? cudaStreamCaptureStatusInvalidated
                                      : cudaStreamCaptureStatusActive;
    if (id != nullptr) *id = capture->id;
    if (graph != nullptr) *graph = reinterpret_cast<cudaGraph_t>(capture->graph.get());
    if (dependency_count != nullptr) *dependency_count = 0;
    return cudaSuccess;
  });
}

cudaError_t cudaStreamIsCapturing(cudaStream_t handle, cudaStreamCaptureStatus* status) {
  return cudaStreamGetCaptureInfo(handle, status, nullptr, nullptr, nullptr, nullptr, nullptr);
}

// Reports only the number of nodes.
cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  if (nodes != nullptr) return Report(cudaErrorNotSupported);
  *count = reinterpret_cast<Graph*>(graph)->steps.size();
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *executable = reinterpret_cast<cudaGraphExec_t>(new Graph(*reinterpret_cast<Graph*>(graph)));
  return cudaSuccess;
}

// The graph's time starts first, so that the host computes its values during that time.
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t handle) {
  const Graph& graph = *reinterpret_cast<Graph*>(executable);
  const cudaError_t error = WithContext([&] {
    Stream& stream = StreamOf(handle);
    if (const cudaError_t refusal = RefuseDuringCapture(stream)) return refusal;
    ++StateOf(stream.card).graph_launches;
    return Launch(handle, graph.length);
  });
  if (error == cudaSuccess) Compute(graph);
  return error;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete reinterpret_cast<Graph*>(graph);
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete reinterpret_cast<Graph*>(executable);
  return cudaSuccess;
}

}  // extern "C"
}  // namespace simulator
