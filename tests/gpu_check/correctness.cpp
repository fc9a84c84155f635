// The parts that compare the GPU with the float64 reference, at sizes that the reference can
// follow.

#include <cmath>

#include "backends/cuda/backend.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "jobs/training/layout/deployment.h"
#include "tests/checks/collectives.h"
#include "tests/checks/conformance.h"
#include "tests/checks/layouts.h"
#include "tests/checks/local_ranks.h"
#include "tests/checks/steps.h"
#include "tests/gpu_check/parts.h"

namespace passl::test {
namespace {

/// Small enough for the float64 reference. The queue wraps in the third step.
TrainingSettings small_moco(Precision precision) {
  return settings_from(
      "{method: {name: moco_v2, dim: 16, queue_size: 40, momentum: 0.9}, optimizer: {lr: 0.05},"
      " backbone: {width: 8, stem: imagenet}}",
      64, {16, 2}, precision);
}

/// Prints each fault as it is found, in case time runs out.
void check(Conformity& conformity, const Example& example, Precision precision) {
  const size_t known = conformity.faults().size();
  conformity.check(example, precision);
  for (const std::string& fault : std::span(conformity.faults()).subspan(known))
    fmt::print("FAULT {}\n", fault);
}

/// Runs a pipeline of two stages, and returns its faults. Four GPUs run two replicas of it, which
/// gives each rank two communicators.
std::vector<std::string> faulty_pipeline(ProcessGroup& process_group) {
  const TrainingSettings settings = tiny("moco_v2", 7, "fp32");
  Recipe recipe = recipe_for(settings, {.stages = 2});
  recipe.device.gpus = find_gpus().gpus;
  const Deployment deployment(recipe, process_group, Deployment::training);
  ParallelConfig parallel_config = deployment.parallel_configs()[0];
  parallel_config.micro_batch_size = 4;
  std::vector<std::string> faults;
  for (const StepComparison& step :
       follow_reference(settings, deployment.backend(), 3, parallel_config)) {
    if (!step.fault().empty()) faults.push_back("in a pipeline: " + step.fault());
  }
  return faults;
}

}  // namespace

bool describe_gpu(const Site& site) {
  int driver = 0;
  PASSL_CUDA(cudaDriverGetVersion, &driver);
  const Gpu gpu = site.gpu.value_or(Gpu{});
  const cuda::DeviceGuard guard(gpu.index);
  const auto backend = site.backend();
  fmt::print("{}, of which others hold {}\ndriver {}, CUDA runtime {}, cuDNN {}\n{}\n",
             backend->description(), format_bytes(backend->memory_in_use()), driver, CUDART_VERSION,
             PASSL_FUNCTION(cuda::cudnn(), cudnnGetVersion)(), join(locate_gpu_libraries(), "\n"));
#if CUDNN_VERSION >= 90800
  cuda::Descriptor device(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  device.set(CUDNN_ATTR_DEVICEPROP_DEVICE_ID, CUDNN_TYPE_INT32, &gpu.index).finalize();
  write_atomically("cudnn-device.json", device.text(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION));
  fmt::print("cuDNN's description of the GPU is in cudnn-device.json\n");
#else
  fmt::print("cuDNN before 9.8 cannot describe a GPU\n");
#endif
  return true;
}

bool check_operations(const Site& site) {
  const auto backend = site.backend();
  bool passed = true;
  for (const Precision precision : site.precisions()) {
    Conformity conformity(*backend, {.rounds_weight_gradients = true});
    int convolutions = 0;
    for (const Example& example : examples()) {
      // The chosen shapes, and a fifth of the random ones.
      if (!example.name.starts_with("conv_") || ++convolutions <= 80)
        check(conformity, example, precision);
    }
    fmt::print("{}: each operation's worst error, as a share of its limit\n", name_of(precision));
    for (const auto& [name, share] : conformity.worst()) fmt::print("  {:18}{:.2f}\n", name, share);
    passed &= conformity.faults().empty();
  }
  return passed;
}

bool check_steps(const Site& site) {
  bool passed = true;
  fmt::print("relative errors against float64, with the CPU's in brackets\n");
  const auto backend = site.backend();
  const auto follow = [&](const std::string& label, const TrainingSettings& settings, int steps) {
    for (const StepComparison& step : follow_reference(settings, *backend, steps)) {
      fmt::print("  {} in {}: loss {:.1e} ({:.1e})  gradient {:.1e} ({:.1e})  {}\n", label,
                 name_of(settings.precision), step.tested.loss, step.cpu.loss, step.tested.gradient,
                 step.cpu.gradient, step.fault());
      passed &= step.fault().empty();
    }
  };
  for (const Precision precision : site.precisions()) {
    follow("moco_v2 at width 8", small_moco(precision), 4);
  }
  for (const std::string& method : methods_and_variants())
    follow(method, tiny(method, 2, "fp32"), 2);
  return passed;
}

bool check_replay(const Site& site) {
  bool passed = true;
  for (const Precision precision : site.precisions()) {
    const TrainingSettings settings = settings_from(
        "{method: {queue_size: 100}, backbone: {name: resnet50}}", 128, {32, 2}, precision);
    const Values plain = run_through_loop(settings, *site.backend({.graph = false}), 8, false);
    const double gap = distance(run_through_loop(settings, *site.backend(), 8, true), plain);
    fmt::print("{}: 8 ResNet-50 steps as a graph differ from plain launches by {}; first loss {}\n",
               name_of(precision), gap, plain.front());
    passed &= gap == 0 && std::isfinite(plain.front());
  }
  return passed;
}

bool exercise_kernels(const Site& site) {
  const auto backend = site.backend({.autotune = false});
  Conformity conformity(*backend, {.rounds_weight_gradients = true, .margin = 0});
  for (const Example& example : examples()) {
    if (example.name.starts_with("conv_")) continue;
    check(conformity, example, site.precision());
  }
  run_through_loop(small_moco(site.precision()), *backend, 3, true);
  return conformity.faults().empty();
}

bool check_nccl() {
  int gpus = 1;
  const auto has_another = [&](ProcessGroup& /*process_group*/) {
    return std::ssize(find_gpus().gpus) > gpus;
  };
  while (gpus < 4 && run_as_processes(1, has_another)) ++gpus;
  fmt::print("on {} GPU(s); with one, the steps accumulate but use no collective\n", gpus);
  return run_as_processes(gpus, [](ProcessGroup& process_group) {
    const Gpu gpu = find_gpus().gpus.at(process_group.rank());
    const auto backend = make_cuda_backend(gpu, {.autotune = false});
    const auto communicator = make_nccl_communicator(process_group, *backend);
    std::vector<std::string> faults = faulty_collectives(*backend, *communicator, DType::f32);
    for (const std::string method : {"moco_v2", "simclr", "byol", "densecl", "swav"}) {
      for (const int64_t groups : {2, 9}) {
        const TrainingSettings settings = settings_from(
            "{backbone: {width: 4}, optimizer: {name: lars}, method: {hidden_dim: 32, queue_size: "
            "50, name: " +
                method + "}}",
            12, {36, groups}, Precision::fp32);
        const ParallelConfig parallel_config{.micro_batch_size = groups > 2 ? 4 : 0,
                                             .communicator = communicator.get(),
                                             .shards_optimizer = groups > 2};
        for (const StepComparison& step :
             follow_reference(settings, *backend, 3, parallel_config)) {
          if (!step.fault().empty()) faults.push_back(method + ": " + step.fault());
        }
      }
    }
    if (process_group.size() % 2 == 0)
      std::ranges::copy(faulty_pipeline(process_group), std::back_inserter(faults));
    for (const std::string& fault : faults)
      fmt::print("FAULT on rank {}: {}\n", process_group.rank(), fault);
    return faults.empty();
  });
}

}  // namespace passl::test
