#include "lib/Audit/Meters/Replay.h"

#include <algorithm>
#include <type_traits>
#include <vector>

namespace gnn::audit {

using namespace runtime;

namespace {

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

Owned<cudaGraphExec_t> capture(const std::function<void(cudaStream_t)> &enqueue) {
  const char *action = "capturing a CUDA graph";
  // The caller's stream may be the default one, which can't be captured. Nothing runs on this one.
  cudaStream_t stream = nullptr;
  checkCuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), action);
  Owned<cudaStream_t> ownedStream(stream, cudaStreamDestroy);
  checkCuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), action);
  std::exception_ptr failure;
  try {
    enqueue(stream);
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t graph = nullptr;
  cudaError_t status = cudaStreamEndCapture(stream, &graph);
  Owned<cudaGraph_t> ownedGraph(graph, cudaGraphDestroy);
  if (failure) {
    (void)cudaGetLastError();
    std::rethrow_exception(failure);
  }
  checkCuda(status, action);
  cudaGraphExec_t instance = nullptr;
  checkCuda(cudaGraphInstantiate(&instance, graph, 0), action);
  return {instance, cudaGraphExecDestroy};
}

} // namespace

std::function<void()> captureReplay(const Place &place,
                                    const std::function<void(cudaStream_t)> &enqueue) {
  DeviceScope scope(place);
  return [place, graph = std::shared_ptr<CUgraphExec_st>(capture(enqueue))] {
    DeviceScope scope(place);
    checkCuda(cudaGraphLaunch(graph.get(), place.stream), "replaying a CUDA graph");
  };
}

double timeOnStream(const Place &place, const std::function<void()> &enqueue, int times) {
  const char *action = "timing the GPU";
  DeviceScope scope(place);
  std::vector<Owned<cudaEvent_t>> events;
  for (int i = 0; i <= times; ++i) {
    cudaEvent_t event = nullptr;
    checkCuda(cudaEventCreate(&event), action);
    events.emplace_back(event, cudaEventDestroy);
  }
  for (const Owned<cudaEvent_t> &event : events) {
    enqueue();
    checkCuda(cudaEventRecord(event.get(), place.stream), action);
  }
  synchronize(place);
  std::vector<float> ms(times);
  for (int i = 0; i < times; ++i)
    checkCuda(cudaEventElapsedTime(&ms[i], events[i].get(), events[i + 1].get()), action);
  std::ranges::sort(ms);
  return ms[(ms.size() - 1) / 2];
}

double timeReplays(const Place &place, const std::function<void(cudaStream_t)> &enqueue,
                   int replays) {
  return timeOnStream(place, captureReplay(place, enqueue), replays);
}

} // namespace gnn::audit
