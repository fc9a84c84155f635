#include "backends/cuda/replay.h"

#include <utility>

#include "core/support/error.h"

namespace passl::cuda {
namespace {

void destroy_graph(cudaGraph_t graph) {
  const cudaError_t status = cudaGraphDestroy(graph);
  if (status != cudaSuccess) report_failed_release("a graph", cudaGetErrorString(status));
}

void destroy_executable(cudaGraphExec_t graph) {
  const cudaError_t status = cudaGraphExecDestroy(graph);
  if (status != cudaSuccess) report_failed_release("a graph", cudaGetErrorString(status));
}

Owned<cudaGraphExec_t> capture(const std::function<void()>& launches, cudaStream_t stream) {
  // The capture is thread-local, so that CUDA calls from NCCL's threads, or from another rank's
  // thread, cannot invalidate it.
  PASSL_CUDA(cudaStreamBeginCapture, stream, cudaStreamCaptureModeThreadLocal);
  std::string problem;
  try {
    launches();
  } catch (const std::exception& error) {
    problem = error.what();
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t status = cudaStreamEndCapture(stream, &captured);
  const Owned<cudaGraph_t> graph(captured, destroy_graph);
  if (problem.empty() && status != cudaSuccess) problem = cudaGetErrorString(status);
  if (!problem.empty()) {
    fail("cannot capture the step as a CUDA graph: {}. Try -o cuda.graph=false.", problem);
  }
  cudaGraphExec_t ready = nullptr;
  // Without the flag, collectives would lose the priority of their stream.
  PASSL_CUDA(cudaGraphInstantiateWithFlags, &ready, graph.get(),
             cudaGraphInstantiateFlagUseNodePriority);
  return own(ready, destroy_executable);
}

}  // namespace

std::function<void()> replay_as_graph(std::function<void()> launches, const Device& device) {
  return [launches = std::move(launches), device, warm = false,
          graph = std::shared_ptr<CUgraphExec_st>()]() mutable {
    const DeviceGuard guard(device.index);
    if (!std::exchange(warm, true)) return launches();
    if (!graph) graph = capture(launches, device.stream);
    PASSL_CUDA(cudaGraphLaunch, graph.get(), device.stream);
  };
}

}  // namespace passl::cuda
