// Streams, events and graphs. Work is a task that follows others, and nothing runs until the host
// waits; then only what it waits for runs, and work from other streams first.

#include <algorithm>
#include <memory>
#include <utility>

#include "tests/cuda/doubles/machine.h"

namespace passl::test::gpu {
namespace {

struct Task;
using Tasks = std::vector<std::shared_ptr<Task>>;

struct Task {
  std::function<void()> work;
  Tasks after;
  bool done = false;
};

struct Capture {
  cudaStream_t origin;
  Tasks tasks;
  bool is_spoiled = false;
};

thread_local std::shared_ptr<Capture> capturing;
std::set<cudaStream_t> streams;

/// Calls `visit` once on each task that `last` needs, after those that it needs itself.
template <class IsVisited, class Visit>
void in_order(const Tasks& last, const IsVisited& is_visited, const Visit& visit) {
  for (Tasks stack = last; !stack.empty();) {
    const std::shared_ptr<Task> task = stack.back();
    const size_t depth = stack.size();
    if (!is_visited(*task)) {
      std::ranges::copy_if(task->after, std::back_inserter(stack),
                           [&](const auto& before) { return !is_visited(*before); });
      if (stack.size() > depth) continue;
      visit(*task);
    }
    stack.pop_back();
  }
}

void finish(const Tasks& last) {
  if (std::ranges::all_of(last, &Task::done)) return;  // an exposure is slow
  const DeviceAccess exposure;
  in_order(
      last, [](const Task& task) { return task.done; },
      [](Task& task) {
        task.work();
        ++machine().microseconds;
        task = {.work = {}, .after = {}, .done = true};
      });
}

}  // namespace
}  // namespace passl::test::gpu

using namespace passl::test::gpu;

struct CUstream_st {
  int gpu_index;
  Tasks tail;  // what its next task follows
  std::shared_ptr<Capture> capture;
  Tasks tail_before_capture;

  void join(const std::shared_ptr<Capture>& joined) {
    capture = joined;
    tail_before_capture = std::exchange(tail, {});
  }
};

struct CUevent_st {
  int gpu_index;
  bool times;
  Tasks follows;
  std::shared_ptr<Capture> capture;
  std::shared_ptr<int64_t> time;
};

struct CUgraph_st {
  Tasks tail;
};

struct CUgraphExec_st {
  std::vector<std::function<void()>> work;  // in an order that the graph allows
};

cudaError_t passl::test::gpu::enqueue(cudaStream_t stream, std::function<void()> work) {
  if (!streams.contains(stream) || stream->gpu_index != current_gpu()) {
    return misuse(cudaErrorInvalidResourceHandle, "work must go to a live stream of this GPU");
  }
  if (capturing && stream->capture != capturing) {
    return forbid_in_capture("work on a stream that has not joined the capture");
  }
  stream->tail = {std::make_shared<Task>(Task{std::move(work), stream->tail})};
  if (capturing) capturing->tasks.push_back(stream->tail.front());
  return cudaSuccess;
}

bool passl::test::gpu::is_capturing() { return capturing != nullptr; }

cudaError_t passl::test::gpu::forbid_in_capture(const char* call) {
  current_gpu();  // every call that a capture forbids also needs a context
  if (!capturing) return cudaSuccess;
  capturing->is_spoiled = true;
  return misuse(cudaErrorStreamCaptureUnsupported, std::string(call) + " during a capture");
}

cudaError_t cudaDeviceGetStreamPriorityRange(int* leastPriority, int* greatestPriority) {
  *leastPriority = 0;
  *greatestPriority = -5;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* pStream, unsigned flags, int /*priority*/) {
  const Lock lock;
  if (flags != cudaStreamNonBlocking) return misuse(cudaErrorInvalidValue, "a blocking stream");
  *pStream = *streams.insert(new CUstream_st{current_gpu(), {}, {}, {}}).first;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const Lock lock;
  if (const cudaError_t status = forbid_in_capture("cudaStreamSynchronize")) return status;
  if (!streams.contains(stream)) return misuse(cudaErrorInvalidResourceHandle, "no such stream");
  finish(stream->tail);
  return outcome();
}

cudaError_t cudaDeviceSynchronize() {
  const Lock lock;
  if (const cudaError_t status = forbid_in_capture("cudaDeviceSynchronize")) return status;
  Tasks all;
  for (cudaStream_t stream : streams) {
    if (stream->gpu_index == current_gpu())
      std::ranges::copy(stream->tail, std::back_inserter(all));
  }
  finish(all);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  if (const cudaError_t status = cudaStreamSynchronize(stream)) return status;
  const Lock lock;
  streams.erase(stream);
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{current_gpu(), (flags & cudaEventDisableTiming) == 0, {}, {}, {}};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const Lock lock;
  current_gpu();
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const Lock lock;
  if (event->gpu_index != stream->gpu_index || stream->gpu_index != current_gpu())
    return misuse(cudaErrorInvalidResourceHandle, "an event and its stream must be of this GPU");
  if (event->times) {
    event->time = std::make_shared<int64_t>();
    if (const auto status =
            enqueue(stream, [time = event->time] { *time = machine().microseconds; })) {
      return status;
    }
  }
  event->follows = stream->tail;
  event->capture = stream->capture;
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  const Lock lock;
  current_gpu();
  if (event->capture && event->capture == capturing && !stream->capture) stream->join(capturing);
  if (event->capture != stream->capture) {
    return misuse(cudaErrorStreamCaptureIsolation, "a wait crosses the edge of a capture");
  }
  std::ranges::copy(event->follows, std::back_inserter(stream->tail));
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  const Lock lock;
  if (const cudaError_t status = forbid_in_capture("cudaEventSynchronize")) return status;
  if (event->capture) return misuse(cudaErrorCapturedEvent, "the event was set in a capture");
  finish(event->follows);
  return outcome();
}

/// Each task takes a microsecond, and a convolution more.
cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  const Lock lock;
  if (!start->time || !end->time) return misuse(cudaErrorInvalidResourceHandle, "an untimed event");
  if (!start->follows.front()->done || !end->follows.front()->done) return cudaErrorNotReady;
  *ms = static_cast<float>(*end->time - *start->time) / 1000;
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  const Lock lock;
  if (const cudaError_t status = forbid_in_capture("cudaStreamBeginCapture")) return status;
  capturing = std::make_shared<Capture>(Capture{stream, {}});
  stream->join(capturing);
  ++machine().captures;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* pGraph) {
  const Lock lock;
  *pGraph = nullptr;
  if (!capturing || capturing->origin != stream) {
    return misuse(cudaErrorStreamCaptureUnmatched, "that stream began no capture on this thread");
  }
  const std::shared_ptr<Capture> capture = std::exchange(capturing, nullptr);
  const Tasks tail = stream->tail;
  for (cudaStream_t member : streams) {
    if (member->capture != capture) continue;
    member->capture = nullptr;
    member->tail = std::move(member->tail_before_capture);
  }
  if (capture->is_spoiled) return cudaErrorStreamCaptureInvalidated;
  std::set<const Task*> reached;
  in_order(
      tail, [&](const Task& task) { return reached.contains(&task); },
      [&](const Task& task) { reached.insert(&task); });
  if (reached.size() != capture->tasks.size()) {
    return misuse(cudaErrorStreamCaptureUnjoined, "a stream did not join the first one again");
  }
  *pGraph = new CUgraph_st{tail};
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* pGraphExec, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  const Lock lock;
  *pGraphExec = new CUgraphExec_st;
  std::set<const Task*> reached;
  in_order(
      graph->tail, [&](const Task& task) { return reached.contains(&task); },
      [&](const Task& task) {
        reached.insert(&task);
        (*pGraphExec)->work.push_back(task.work);
      });
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  const Lock lock;
  Machine& record = machine();
  ++record.graph_launches;
  record.most_graphs_under_way = std::max(record.most_graphs_under_way, ++record.graphs_under_way);
  return enqueue(stream, [all = graphExec->work] {
    for (const auto& work : all) work();
    --machine().graphs_under_way;
  });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  const Lock lock;
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  const Lock lock;
  current_gpu();
  delete graphExec;
  return cudaSuccess;
}
