#include "backends/cuda/cudnn/conv_planner.h"

#include <algorithm>
#include <cmath>

#include "core/support/error.h"

namespace passl::cuda {
namespace {

constexpr int kTimedEngines = 8;
/// To replace an engine that cuDNN ranks higher, an engine must take less than this fraction of its
/// time. Noise alone then seldom changes the choice.
constexpr double kClearWin = 0.97;
/// An engine that needs more workspace than this, and more than the best engine so far, is passed
/// over. The extra memory could keep the step from fitting.
constexpr size_t kModestWorkspace = size_t{256} << 20U;

Owned<cudnnHandle_t> make_handle(cudaStream_t stream) {
  cudnnHandle_t made = nullptr;
  PASSL_CUDNN(cudnnCreate, &made);
  Owned<cudnnHandle_t> handle = own(made, [](cudnnHandle_t owned) {
    const cudnnStatus_t status = PASSL_FUNCTION(cudnn(), cudnnDestroy)(owned);
    if (status != CUDNN_STATUS_SUCCESS) report_failed_release("cuDNN", explain(status).c_str());
  });
  PASSL_CUDNN(cudnnSetStream, made, stream);
  return handle;
}

/// Holds a problem's three tensors, filled with zeros, and times engines on them.
class Benchmark {
 public:
  Benchmark(const ConvProblem& problem, cudaStream_t stream)
      : stream_(stream),
        weight_at_(aligned(problem.x.bytes())),
        y_at_(weight_at_ + aligned(problem.weight.bytes())),
        memory_(try_device_memory(y_at_ + problem.y.bytes())) {
    if (memory_) PASSL_CUDA(cudaMemsetAsync, memory_.get(), 0, y_at_ + problem.y.bytes(), stream);
  }

  bool fits() const { return memory_ != nullptr; }

  /// Runs the plan once, which loads its kernel, and throws if that fails. Then it returns the
  /// shortest time of several rounds, but stops early if the plan is far slower than `to_beat`.
  double seconds_for(const ConvPlan& plan, int rounds, double to_beat) const {
    const Buffer workspace = fits() ? try_device_memory(plan.workspace_bytes()) : nullptr;
    if (!workspace) return INFINITY;
    const auto time = [&](int runs) {
      Event start(Event::timing);
      Event end(Event::timing);
      start.set(stream_);
      for (int i = 0; i < runs; ++i)
        plan.run(memory_.get(), memory_.get() + weight_at_, memory_.get() + y_at_, workspace.get());
      end.set(stream_);
      return end.seconds_since(start) / runs;
    };
    double seconds = time(1);
    for (int round = 0; round < rounds; ++round) {
      seconds = std::min(seconds, time(round == 0 ? 1 : 3));
      if (seconds > 2 * to_beat) break;
    }
    return seconds;
  }

 private:
  cudaStream_t stream_;
  size_t weight_at_;
  size_t y_at_;
  Buffer memory_;
};

}  // namespace

ConvPlanner::ConvPlanner(const Device& device, const cudaDeviceProp& properties,
                         const GpuSettings& settings)
    : device_(device),
      settings_(settings),
      key_prefix_(fmt::format("{} with {} multiprocessors, cuDNN {}{}{}, {} MB of workspace",
                              properties.name, properties.multiProcessorCount,
                              PASSL_FUNCTION(cudnn(), cudnnGetVersion)(),
                              settings.deterministic ? ", deterministic" : "",
                              settings.tf32 ? ", tf32" : "", settings.workspace_limit >> 20U)),
      handle_(make_handle(device.stream)),
      cache_(settings.engine_cache) {}

ConvPlanner::~ConvPlanner() {
  const DeviceGuard guard(device_.index);  // a plan may have a compiled kernel to unload
  plans_.clear();
}

const ConvPlan& ConvPlanner::plan(const ConvProblem& problem) {
  const std::string name = to_string(problem);
  if (const auto known = plans_.find(name); known != plans_.end()) return known->second;
  try {
    return plans_.emplace(name, choose(problem)).first->second;
  } catch (const std::runtime_error& error) {
    fail("cuDNN cannot plan {}: {}", name, error.what());
  }
}

ConvPlan ConvPlanner::choose(const ConvProblem& problem) {
  const std::vector<Engine> engines =
      suitable_engines(graph_of(problem, handle_.get()), problem.x.dtype, settings_);
  if (!settings_.autotune) return fastest(problem, engines).plan;

  const std::string key = key_prefix_ + ": " + to_string(problem);
  std::optional<ConvPlan> plan;
  if (choices_.contains(key)) plan = plan_by_name(engines, choices_[key]);
  if (!plan) plan = plan_by_name(engines, cache_.find(key));
  if (!plan) {
    const Trial best = fastest(problem, engines);
    const std::string& name = best.plan.engine().name;
    const std::string winner = std::isfinite(best.seconds) ? cache_.propose(key, name) : name;
    plan = winner == name ? best.plan : plan_by_name(engines, winner).value_or(best.plan);
  }
  choices_[key] = plan->engine().name;
  return *plan;
}

std::optional<ConvPlan> ConvPlanner::plan_by_name(const std::vector<Engine>& engines,
                                                  const std::optional<std::string>& name) const {
  const auto engine = std::ranges::find(engines, name, &Engine::name);
  if (engine == engines.end()) return std::nullopt;
  try {
    return ConvPlan(handle_.get(), *engine);
  } catch (const std::runtime_error&) {
    return std::nullopt;  // for example if it needs NVRTC, which is no longer installed
  }
}

ConvPlanner::Trial ConvPlanner::fastest(const ConvProblem& problem,
                                        const std::vector<Engine>& engines) const {
  // If the tensors do not fit, the step will not fit either, and the check of its memory will
  // report that.
  const Benchmark benchmark(problem, device_.stream);
  const bool compares = settings_.autotune && benchmark.fits();
  int wanted = compares ? kTimedEngines : 1;
  std::optional<Trial> best;
  std::string refusal = "no engine suits the settings";
  for (const Engine& engine : engines) {
    if (best && (wanted == 0 || engine.grade != best->plan.engine().grade)) break;
    if (best && engine.is_compiled_at_run_time) continue;  // each would take seconds to build
    try {
      const ConvPlan plan(handle_.get(), engine);
      if (plan.workspace_bytes() > settings_.workspace_limit) continue;
      if (best && plan.workspace_bytes() > std::max(best->plan.workspace_bytes(), kModestWorkspace))
        continue;
      const double to_beat = best ? best->seconds : INFINITY;
      const double seconds = benchmark.seconds_for(plan, compares ? 3 : 0, to_beat);
      if (!best || seconds < kClearWin * to_beat) best = Trial{plan, seconds};
      --wanted;
    } catch (const std::runtime_error& error) {
      refusal = error.what();  // some engines decline when they are built, and a few when run
      stop_after_a_fault(engine, error.what());
    }
  }
  if (!best) fail("{}. Raise cuda.workspace_mb, or set cuda.deterministic to false.", refusal);
  return *best;
}

/// Throws if the GPU has faulted. After a fault within a kernel, CUDA fails every later call of the
/// process, so trying further engines would be pointless.
void ConvPlanner::stop_after_a_fault(const Engine& engine, const char* reason) const {
  cudaGetLastError();  // clears an error of any other kind
  const cudaError_t status = cudaStreamSynchronize(device_.stream);
  if (status == cudaSuccess) return;
  fail(
      "the GPU faulted in a trial of engine {}: {} ({}). See whether nvidia-smi shows the GPU "
      "healthy, or try another release of cuDNN{}.",
      engine.name, cudaGetErrorString(status), reason,
      settings_.autotune ? ", or -o cuda.autotune=false, which tries fewer engines" : "");
}

}  // namespace passl::cuda
