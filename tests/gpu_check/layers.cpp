// Checks the layers of DINOv2-S and ConvNeXt-T at their real sizes. cuBLAS has other kernels for
// large matrices than for small ones, and only a large batch is divided into chunks.

#include "tests/gpu_check/layers.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/backends.h"
#include "core/operations/depthwise.h"
#include "core/operations/layer_norm.h"
#include "core/operations/linear.h"
#include "core/operations/tokens.h"
#include "core/support/error.h"
#include "core/support/random.h"
#include "tests/checks/numbers.h"

namespace passl::test {
namespace {

/// Collects operations whose activations have one type and batch size. Their shapes are given for
/// one image.
class LayerList {
 public:
  LayerList(DType dtype, int64_t images) : dtype_(dtype), images_(images) {}

  /// A ViT with patches of 14 pixels and heads of 64 channels.
  void add_vit(int64_t grid, int64_t large_grid, int64_t width) {
    const int64_t tokens = grid * grid + 1;
    const Shape map{grid, grid, width};
    add_patches(14 * grid, 3, 14, width);
    add(op::SpliceTokens{}, {batch(map), master({1, width}), master({tokens, width})},
        {tokens, width});
    add(op::SpliceTokens{.first = 1}, {batch({tokens, width}), {}, {}}, map);
    add_norm_and_mlp({tokens, width});
    add_linear({}, {tokens, width}, 3 * width);
    add_linear({}, {tokens, width}, width, kScaledResidual);
    add_attention(tokens, width, 0);
    add_attention(large_grid * large_grid + 1, width, 0);
    // The larger DINOv2 and DINOv3 add these two.
    add_linear({.activation = op::Linear::silu, .gated = true}, {tokens, width}, 2 * width);
    add_attention(tokens + 4, width, grid * grid);
  }

  void add_convnext(int64_t image_side, int64_t width, int stages) {
    add_patches(image_side, 3, 4, width);
    for (int stage = 0; stage < stages; ++stage) {
      const int64_t side = image_side / 4 >> stage;
      const int64_t channels = width << stage;
      const Shape map{side, side, channels};
      add(op::DepthwiseConv{}, {batch(map), master({channels, 7, 7, 1}), master({channels})}, map);
      add_norm_and_mlp(map);
      if (stage + 1 < stages) add_patches(side, channels, 2, 2 * channels);
    }
  }

  std::vector<Operation> operations;

 private:
  static constexpr bool kScaledResidual = true;

  TensorType batch(Shape shape) const {
    shape.insert(shape.begin(), images_);
    return {dtype_, shape};
  }
  TensorType master(const Shape& shape) const { return {master_type(dtype_), shape}; }

  void add(const Op& op, const std::vector<TensorType>& inputs, const Shape& output) {
    Operation& operation = operations.emplace_back(Operation{op, inputs, {batch(output)}});
    // These are layers for inference, which drop no path and keep nothing for a gradient.
    if (op.is<op::Linear>()) operation.inputs.emplace_back();
    if (op.is<op::Linear>() || op.is<op::Attention>()) operation.outputs.emplace_back();
  }

  void add_patches(int64_t side, int64_t channels, int64_t patch, int64_t width) {
    const TensorType weight = master({width, patch, patch, channels});
    add(op::Linear{}, {batch({side, side, channels}), weight, master({width}), {}, {}},
        {side / patch, side / patch, width});
  }

  void add_linear(op::Linear op, const Shape& x, int64_t width, bool has_residual = false) {
    Shape y = x;
    y.back() = width;
    const int64_t products = op.gated ? 2 * width : width;
    add(op,
        {batch(x), master({products, x.back()}), master({products}),
         has_residual ? master({width}) : TensorType{}, has_residual ? batch(y) : TensorType{}},
        y);
  }

  void add_norm_and_mlp(const Shape& x) {
    Shape hidden = x;
    hidden.back() *= 4;
    add(op::LayerNorm{}, {batch(x), master({x.back()}), master({x.back()})}, x);
    add_linear({.activation = op::Linear::gelu}, x, hidden.back());
    add_linear({}, hidden, x.back(), kScaledResidual);
  }

  void add_attention(int64_t tokens, int64_t width, int64_t rotated) {
    const TensorType table = rotated > 0 ? master({rotated, 32}) : TensorType{};
    add(op::Attention{.heads = width / 64}, {batch({tokens, 3 * width}), table, table},
        {tokens, width});
  }

  DType dtype_;
  int64_t images_;
};

/// The reference computes this many images, and the batch repeats them.
constexpr int64_t kDistinctImages = 3;

/// Draws inputs that every type holds exactly, so that one reference serves all precisions. A
/// linear layer's weights are scaled down to keep its products near 1, where activations bend.
std::vector<Values> draw_layer_inputs(const Operation& operation) {
  Random random(0);
  std::vector<Values> inputs;
  for (const TensorType& type : operation.inputs) {
    double step = 1.0 / 16;
    if (operation.op.is<op::Attention>() && inputs.empty()) step *= 2;
    if (operation.op.is<op::Linear>() && inputs.size() == op::Linear::weight) {
      step /=
          std::bit_floor(static_cast<unsigned>(std::sqrt(op::LinearSizes(operation).depth) / 2));
    }
    for (double& value : inputs.emplace_back(type.present() ? type.elements() : 0)) {
      value = static_cast<double>(random.below(33) - 16) * step;
    }
  }
  return inputs;
}

/// Makes a tensor that repeats `values` until it is full. It is null if the type is absent.
Buffer repeating_tensor(Backend& backend, const TensorType& type, const Values& values) {
  if (!type.present()) return {};
  const std::vector<std::byte> period = encode(values, type.dtype);
  Buffer memory = backend.allocate(type.bytes());
  for (size_t done = 0; done < type.bytes(); done += period.size()) {
    backend.upload(memory.get() + done,
                   std::span(period).first(std::min(period.size(), type.bytes() - done)));
  }
  return memory;
}

/// Runs an operation `times` times, and returns the bytes of each result. On a GPU, the first is a
/// plain launch and the others are replays of a CUDA graph.
std::vector<std::vector<std::byte>> run_layer(Backend& backend, const Operation& operation,
                                              const std::vector<Values>& values, int times) {
  const Kernel kernel = backend.prepare(operation);
  std::vector<Buffer> memory;
  std::vector<std::byte*> inputs(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    inputs[i] =
        memory.emplace_back(repeating_tensor(backend, operation.inputs[i], values[i])).get();
  }
  const size_t bytes = operation.outputs[0].bytes();
  const Buffer output = backend.allocate(bytes);
  const Buffer workspace = backend.allocate(kernel.workspace_bytes);
  const auto launch = backend.record(
      [&] { kernel.launch({inputs, std::array<std::byte*, 2>{output.get()}, workspace.get()}); });
  std::vector<std::vector<std::byte>> results(times, std::vector(bytes, std::byte{0xFF}));
  for (std::vector<std::byte>& result : results) {
    backend.upload(output.get(), result);  // NaNs, so that an unwritten element shows
    launch();
    backend.download(result, output.get());
  }
  return results;
}

/// Returns the largest error in a result that should repeat `want`, as a share of the largest
/// value.
double repeating_error(std::span<const std::byte> result, DType dtype, const Values& want) {
  const size_t period = want.size() * size_of(dtype);
  double error = 0;
  for (size_t done = 0; done < result.size(); done += period) {
    const Values got = decode(result.subspan(done, std::min(period, result.size() - done)), dtype);
    error = std::max(error, distance(got, Values(want.begin(), want.begin() + std::ssize(got))));
  }
  return error / distance(want, Values(want.size()));
}

}  // namespace

std::vector<Operation> vit_and_convnext_layers(const Site& site, DType dtype, int64_t images) {
  LayerList list(dtype, images);
  list.add_vit(site.pick(16, 4, 2), site.pick(37, 9, 3), site.pick(384, 128, 64));
  list.add_convnext(site.pick(224, 64, 16), site.pick(96, 24, 8), site.pick(4, 4, 2));
  return list.operations;
}

bool check_layers(const Site& site) {
  const auto backend = site.backend();
  const auto reference = make_reference_backend();
  const std::vector<Operation> exact = vit_and_convnext_layers(site, DType::f64, kDistinctImages);
  bool passed = true;
  for (size_t i = 0; i < exact.size(); ++i) {
    const std::vector<Values> inputs = draw_layer_inputs(exact[i]);
    const Values want = decode(run_layer(*reference, exact[i], inputs, 1)[0], DType::f64);
    for (const Precision precision : site.precisions()) {
      const DType dtype = activation_type(precision);
      const Operation operation = vit_and_convnext_layers(site, dtype, layer_batch(site))[i];
      const auto results = run_layer(*backend, operation, inputs, 2);
      const double error = repeating_error(results[0], dtype, want);
      const double limit = dtype == DType::f32 ? 2e-5 : (dtype == DType::f16 ? 0x1p-9 : 0x1p-6);
      const bool repeats = results[0] == results[1];
      const bool is_right = error <= limit && repeats;
      fmt::print("{} {:.1e}  {} {} -> {}{}\n", is_right ? "ok:" : "FAULT:", error,
                 name_of(operation.op), to_string(operation.inputs[0]),
                 to_string(operation.outputs[0]), repeats ? "" : ", with other bits when repeated");
      passed &= is_right;
    }
  }
  return passed;
}

}  // namespace passl::test
