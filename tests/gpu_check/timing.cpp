// The parts that time kernels and the steps of ResNet-50 and a ViT, and an estimate to compare them
// with.

#include <algorithm>
#include <cmath>
#include <map>

#include "backends/cuda/backend.h"
#include "core/operations/norm.h"
#include "core/support/error.h"
#include "core/support/stopwatch.h"
#include "tests/checks/steps.h"
#include "tests/gpu_check/layers.h"
#include "tests/gpu_check/resnet50.h"

namespace passl::test {
namespace {

struct Cost {
  explicit Cost(const Operation& operation) {
    const auto& in = operation.inputs;
    const auto& out = operation.outputs;
    const auto size = [](const TensorType& type) { return static_cast<double>(type.bytes()); };
    for (const TensorType& type : in) bytes += size(type);
    for (const TensorType& type : out) bytes += size(type);

    const Op& op = operation.op;
    flops = 2 * static_cast<double>(op.traits().multiplications(operation));
    // Batch-norm makes two passes.
    if (op.is<op::BatchNorm>()) bytes += size(in[0]);
    if (op.is<op::BatchNormGrad>()) {
      using Slot = op::BatchNormGrad;
      bytes += 2 * size(in[Slot::x]) + (in[Slot::y].present() ? 0 : size(in[Slot::more_dy]));
    }
  }

  double bytes = 0;
  double flops = 0;
};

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

double seconds_for(cuda::CudaBackend& backend, const Operation& operation) {
  const Kernel kernel = backend.prepare(operation);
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
      lines.push_back({label, Cost(operation), seconds_for(backend, operation), 1});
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

void print_budget() {
  // What an H100 sustains, below its peaks of 3.35 TB/s and, in dense bf16, 989 TFLOP/s.
  constexpr double kBytesPerSecond = 2.7e12;
  constexpr double kTensorFlops = 600e12;
  constexpr double kPlainFlops = 40e12;
  constexpr double kLaunchSeconds = 3e-6;
  struct Line {
    int count = 0;
    double bytes = 0, flops = 0, seconds = 0;
  };
  constexpr int64_t kBatch = 256;
  std::map<std::string, Line> lines;
  for (const Operation& operation : Resnet50Moco(kBatch, 224, Precision::bf16).operations()) {
    const Cost cost(operation);
    const double rate = operation.inputs[0].dtype == DType::bf16 ? kTensorFlops : kPlainFlops;
    const std::string name(name_of(operation.op));
    const bool is_major = name.starts_with("Conv") || name.starts_with("BatchNorm");
    for (Line* line : {&lines[is_major ? name : "other"], &lines["total"]}) {
      ++line->count;
      line->bytes += cost.bytes;
      line->flops += cost.flops;
      line->seconds += std::max(cost.bytes / kBytesPerSecond, cost.flops / rate) + kLaunchSeconds;
    }
  }
  fmt::print("an estimate for one MoCo v2 step of ResNet-50 in bf16, batch {}, on an H100\n",
             kBatch);
  for (const auto& [name, line] : lines) {
    fmt::print("  {:16}{:4} operations {:6.1f} GB {:5.2f} TFLOP {:5.1f} ms\n", name, line.count,
               line.bytes / 1e9, line.flops / 1e12, line.seconds * 1e3);
  }
  fmt::print("  {:.0f} images/s\n", kBatch / lines["total"].seconds);
}

bool time_kernels(const Site& site) {
  const auto made = site.backend();
  auto& backend = dynamic_cast<cuda::CudaBackend&>(*made);
  const cuda::DeviceGuard guard(backend.device().index);
  const double bandwidth = bandwidth_of(backend);
  fmt::print("a copy moves {:.0f} GB/s; operands that fit the L2 cache can beat that\n",
             bandwidth / 1e9);
  fmt::print("a MoCo v2 step of ResNet-50\n");
  const double step = print_times(backend, Resnet50Moco(site).operations(), bandwidth);
  fmt::print("{:.1f} ms in all\n", step * 1e3);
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
