// The parts that time kernels and the steps of ResNet-50 and a ViT.

#include <algorithm>
#include <cmath>

#include "backends/cuda/backend.h"
#include "backends/cuda/kernels/kernels.h"
#include "core/operations/norm.h"
#include "core/support/error.h"
#include "core/support/stopwatch.h"
#include "tests/checks/steps.h"
#include "tests/gpu_check/budget.h"
#include "tests/gpu_check/layers.h"
#include "tests/gpu_check/resnet50.h"

namespace passl::test {
namespace {

std::string label_of(const Operation& operation) {
  std::string label(name_of(operation.op));
  for (const TensorType& type : operation.inputs) {
    if (type.present() && (type.shape.size() % 2 == 0 || type == operation.inputs[0])) {
      label += " " + to_string(type);
    }
  }
  return label + " -> " + to_string(operation.outputs[0]);
}

/// Timed within a graph, as training runs it.
double seconds_for(cuda::CudaBackend& backend, const std::function<void()>& launch) {
  constexpr int kRepeats = 10;
  const auto replay = backend.record([&] {
    for (int i = 0; i < kRepeats; ++i) launch();
  });
  cuda::Event start(cuda::Event::timing);
  cuda::Event end(cuda::Event::timing);
  replay();
  replay();
  start.set(backend.device().stream);
  replay();
  end.set(backend.device().stream);
  return end.seconds_since(start) / kRepeats;
}

double seconds_for(cuda::CudaBackend& backend, const Operation& operation, const Kernel& kernel) {
  std::vector<Buffer> memory;
  const auto place = [&](const std::vector<TensorType>& types) {
    std::vector<std::byte*> addresses;
    addresses.reserve(types.size());
    for (const TensorType& type : types) {
      std::byte* address = memory.emplace_back(backend.allocate(type.bytes())).get();
      // A small number in every type. Zeros would let the GPU run at a higher clock.
      PASSL_CUDA(cudaMemsetAsync, address, 0x3C, type.bytes(), backend.device().stream);
      addresses.push_back(type.present() ? address : nullptr);
    }
    return addresses;
  };
  const auto inputs = place(operation.inputs);
  const auto outputs = place(operation.outputs);
  const Buffer workspace = backend.allocate(kernel.workspace_bytes);
  return seconds_for(backend, [&] { kernel.launch({inputs, outputs, workspace.get()}); });
}

/// Bytes read and written each second by a plain copy.
double bandwidth_of(cuda::CudaBackend& backend) {
  constexpr size_t kBytes = size_t{512} << 20U;
  const Buffer from = backend.allocate(kBytes);
  const Buffer to = backend.allocate(kBytes);
  const auto copy = [&] { cuda::copy(to.get(), from.get(), kBytes, backend.device().stream); };
  return 2.0 * kBytes / seconds_for(backend, copy);
}

/// Prints a table of the operations' times, the largest first, and returns their sum in seconds.
double print_times(cuda::CudaBackend& backend, const std::vector<Operation>& operations,
                   double bandwidth) {
  struct Line {
    std::string label;
    Cost cost;
    double seconds;
    int count;
  };
  std::vector<Line> lines;
  for (const Operation& operation : operations) {
    const std::string label = label_of(operation);
    if (const auto known = std::ranges::find(lines, label, &Line::label); known != lines.end()) {
      ++known->count;
    } else {
      lines.push_back({label, Cost(operation, backend.device()),
                       seconds_for(backend, operation, backend.prepare(operation)), 1});
    }
  }
  std::ranges::sort(lines, std::greater(), [](const Line& l) { return l.seconds * l.count; });
  double total = 0;
  fmt::print("  times  us each  of copy  TFLOP/s\n");
  for (const Line& line : lines) {
    fmt::print("  {:5} {:8.1f} {:7.0f}% {:8.0f}  {}\n", line.count, line.seconds * 1e6,
               100 * line.cost.bytes / line.seconds / bandwidth,
               line.cost.flops / line.seconds / 1e12, line.label);
    total += line.seconds * line.count;
  }
  return total;
}

/// Returns the time of all batch-norms and their gradients, when planned for a cache of this size.
double norm_seconds(cuda::CudaBackend& backend, const std::vector<Operation>& operations,
                    int64_t cache_bytes) {
  cuda::Device device = backend.device();
  device.cache_bytes = cache_bytes;
  double total = 0;
  for (const Operation& operation : operations) {
    if (const auto* norm = operation.op.as<op::BatchNorm>())
      total += seconds_for(backend, operation, cuda::prepare(*norm, operation, device));
    if (const auto* gradient = operation.op.as<op::BatchNormGrad>())
      total += seconds_for(backend, operation, cuda::prepare(*gradient, operation, device));
  }
  return total;
}

double images_per_second(const Site& site, const TrainingSettings& settings, const Batch& batch,
                         const GpuSettings& gpu_settings) {
  const int warm_up = site.pick(5, 1, 2);
  const int timed = site.pick(40, 3, 2);
  const auto backend = site.backend(gpu_settings);
  Trainer trainer(settings, *backend);
  trainer.store().initialize(0);
  for (int step = 0; step < warm_up; ++step) trainer.step(step, batch);

  const Stopwatch watch;
  trainer.launch(warm_up, batch);
  for (int step = 1; step < timed; ++step) {
    trainer.launch(warm_up + step, batch);
    trainer.collect();
  }
  if (!trainer.collect().committed) fail("the last step was not finite");
  return static_cast<double>(timed * settings.batch.images) / watch.seconds();
}

}  // namespace

bool time_kernels(const Site& site) {
  const auto made = site.backend();
  auto& backend = dynamic_cast<cuda::CudaBackend&>(*made);
  const cuda::DeviceGuard guard(backend.device().index);
  const double bandwidth = bandwidth_of(backend);
  fmt::print("a copy moves {:.0f} GB/s; operands that fit the L2 cache can beat that\n",
             bandwidth / 1e9);
  fmt::print("a MoCo v2 step of ResNet-50\n");
  const std::vector<Operation> operations = Resnet50Moco(site).operations();
  const double step = print_times(backend, operations, bandwidth);
  fmt::print("{:.1f} ms in all\n", step * 1e3);
  const auto norm_ms = [&](int64_t cache) {
    return norm_seconds(backend, operations, cache) * 1e3;
  };
  const int64_t cache = backend.device().cache_bytes;
  fmt::print("batch-norm takes {:.1f} ms; in slabs of half the size {:.1f}, and in none {:.1f}\n",
             norm_ms(cache), norm_ms(cache / 2), norm_ms(0));
  fmt::print("each distinct layer of DINOv2-S and ConvNeXt-T\n");
  const auto layers =
      vit_and_convnext_layers(site, activation_type(site.precision()), layer_batch(site));
  return std::isfinite(step + print_times(backend, layers, bandwidth));
}

bool time_steps(const Site& site) {
  const Resnet50Moco work(site);
  const TrainingSettings settings = work.recipe().training;
  const Batch batch = work.load(photos_for(site));
  fmt::print(
      "MoCo v2, ResNet-50, {}, batch {}; each step sends its views and does their colour work\n",
      name_of(work.precision), work.batch);
  const auto time = [&](const char* label, const GpuSettings& gpu_settings) {
    fmt::print("{}: {:.1f} images/s\n", label,
               images_per_second(site, settings, batch, gpu_settings));
  };
  time("default", {});
  if (!site.gpu) return true;
  time("cuda.graph=false", {.graph = false});
  time("cuda.autotune=false", {.autotune = false});
  time("cuda.deterministic=false", {.deterministic = false});
  return true;
}

bool time_vit_steps(const Site& site) {
  const Resnet50Moco work(site);
  const std::string backbone = site.gpu ? "vit_base" : "vit_tiny";
  const TrainingSettings settings =
      settings_from(fmt::format("{{method: {{queue_size: 65536}}, optimizer: {{name: adamw}}, "
                                "backbone: {{name: {}, patch_size: 16}}}}",
                                backbone),
                    work.side, {work.batch, work.batch}, work.precision);
  fmt::print("MoCo v2, {}/16, {}, batch {}; each step sends its views\n", backbone,
             name_of(work.precision), work.batch);
  fmt::print("default: {:.1f} images/s\n",
             images_per_second(site, settings, random_batch(settings, kFullViews, 0), {}));
  return true;
}

}  // namespace passl::test
