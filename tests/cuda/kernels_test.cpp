// The kernels' own source, on the CPU and under AddressSanitizer.

#include "backends/cuda/kernels/kernels.h"

#include <cstdio>
#include <filesystem>
#include <limits>

#include "backends/cuda/backend.h"
#include "backends/cuda/kernels/divisor.cuh"
#include "core/layer_ops.h"
#include "core/operations/list.h"
#include "core/operations/tokens.h"
#include "tests/checks/conformance.h"
#include "tests/cuda/fixture.h"

namespace passl::test {
namespace {

using CudaKernels = OnDoubles;

constexpr Leeway kExactMemory{.rounds_weight_gradients = true, .margin = 0};

/// Every instantiation counts.
size_t kernels_in_this_program() {
  const std::string command = fmt::format(
      R"(nm -C '{}' | grep -cE ' [tT] (void )?passl::cuda::.anonymous namespace.::\w+_kernel(<.*>)?\([^{{]*\)$')",
      std::filesystem::read_symlink("/proc/self/exe").string());
  // NOLINTNEXTLINE(bugprone-command-processor)
  const std::unique_ptr<FILE, int (*)(FILE*)> output(popen(command.c_str(), "r"), pclose);
  std::array<char, 32> line{};
  return std::fgets(line.data(), line.size(), output.get()) ? std::stoul(line.data()) : 0;
}

/// No graph asks for some of these, so no example can.
void check_changes_of_width(cuda::CudaBackend& backend) {
  for (const DType from : {DType::f32, DType::bf16, DType::f16}) {
    for (const DType to : {DType::f32, DType::bf16, DType::f16}) {
      for (const auto& [before, after] : {std::pair{3, 2}, {3, 8}, {3, 3}, {8, 8}}) {
        Values values;
        Values expected;
        for (int row = 0; row < 2; ++row) {
          for (int i = 1; i <= before; ++i) values.push_back(10 * row + i);
          for (int i = 1; i <= after; ++i) expected.push_back(i <= before ? 10 * row + i : 0);
        }
        const TensorType x{from, {2, before}};
        const TensorType y{to, {2, after}};
        const Buffer in = backend.allocate(x.bytes());
        const Buffer out = backend.allocate(y.bytes());
        backend.upload(in.get(), encode(values, from));
        cuda::converter(x, y, backend.device())(in.get(), out.get());
        std::vector<std::byte> bytes(y.bytes());
        backend.download(bytes, out.get());
        EXPECT_EQ(decode(bytes, to), expected);
      }
    }
  }
}

/// An example without activations is the same in every precision. A large one is there for the
/// kernels' loops and indices, which are the same for both 16-bit types.
std::vector<Precision> precisions_for(const Example& example) {
  Sketch sketch(Precision::bf16);
  example.build(sketch);
  int64_t largest = 0;
  bool has_activations = false;
  for (const Value& value : sketch.graph.values()) {
    largest = std::max(largest, value.type.elements());
    has_activations |= value.type.dtype == DType::bf16;
  }
  if (!has_activations) return {Precision::fp32};
  if (largest > 20'000) return {Precision::fp32, Precision::bf16};
  return {Precision::fp32, Precision::bf16, Precision::fp16};
}

TEST_F(CudaKernels, AllMatchTheReference) {
  cuda::CudaBackend backend({}, untimed());
  check_changes_of_width(backend);
  Conformity conformity(backend, kExactMemory);
  int convolutions = 0;
  for (const Example& example : examples()) {
    // cuDNN takes 20 ms to plan each, and only our adapters around it are ours to test. So this
    // takes the small ones among the chosen shapes, and none of the random shapes that follow.
    if (example.name.starts_with("conv_") && (++convolutions > 28 || !example.smooth)) continue;
    for (const Precision precision : precisions_for(example)) conformity.check(example, precision);
  }
  EXPECT_THAT(conformity.faults(), testing::IsEmpty());
  EXPECT_EQ(conformity.worst().size(), op::BackendOperations::kSize);
  EXPECT_EQ(machine.kernels.size(), kernels_in_this_program()) << "a kernel has no example";
}

TEST_F(CudaKernels, ADivisorIsExactForIndicesOfAnySize) {
  constexpr int64_t kMost = std::numeric_limits<int64_t>::max();
  for (const int64_t value : Shape{1, 2, 3, 7, 112, 65'536, 65'537, (1LL << 32) - 1, kMost}) {
    const int64_t last = kMost / value * value;
    for (const int64_t number : Shape{0, value - 1, value, 1LL << 32, last - 1, last, kMost}) {
      const auto [quotient, remainder] = cuda::Divisor(value).divide(number);
      EXPECT_EQ(quotient, number / value) << number << " / " << value;
      EXPECT_EQ(remainder, number % value);
    }
  }
}

TEST_F(CudaKernels, ReduceInManyChunksOnAFullSizeGpu) {
  machine.gpus[0].multiprocessors = 132;
  const auto backend = gpu_backend();
  Conformity conformity(*backend, kExactMemory);
  for (const Example& example : examples()) {
    if (example.name.starts_with("norm_") || example.name.starts_with("column_")) {
      conformity.check(example, Precision::fp32);
    }
  }
  EXPECT_THAT(conformity.faults(), testing::IsEmpty());
  EXPECT_TRUE(conformity.worst().contains("BatchNormGrad"));
}

/// Checks one layer, which has no gradient, and returns the faults.
std::vector<std::string> faults_of_layer(Backend& backend, Precision precision,
                                         const std::function<void(Sketch&)>& add_layer) {
  Conformity conformity(backend, kExactMemory);
  conformity.check({"layer",
                    [&](Sketch& sketch) {
                      add_layer(sketch);
                      return Tensor{};
                    }},
                   precision);
  EXPECT_THAT(conformity.worst(), testing::Not(testing::IsEmpty()));
  return conformity.faults();
}

// With one multiprocessor, a chunk has 512 KB. Each of these layers needs more, and ends with a
// shorter chunk.
TEST_F(CudaKernels, LinearLayersAndAttentionAreRightInChunks) {
  machine.gpus[0].multiprocessors = 1;
  const auto backend = gpu_backend();
  const auto add_layers = [](Sketch& sketch) {
    fused_linear(sketch.activations({331, 8}), {.weight = sketch.numbers({400, 8}),
                                                .gated = true,
                                                .residual = sketch.activations({331, 200})});
    fused_linear(sketch.activations({3, 23, 22, 3}), {.weight = sketch.numbers({368, 2, 2, 3})});
    attention(sketch.activations({5, 90, 72}), 3);   // chunks of heads, which cross images
    attention(sketch.activations({1, 301, 48}), 2);  // chunks of queries
  };
  EXPECT_THAT(faults_of_layer(*backend, Precision::bf16, add_layers), testing::IsEmpty());
}

// The limit lets cuDNN's backward pass take four of these images at a time. It has no kernel for
// the narrower heads, which go in chunks of heads and of queries.
TEST_F(CudaKernels, AttentionsGradientIsRightInChunks) {
  machine.gpus[0].multiprocessors = 1;
  cuda::CudaBackend backend({},
                            {.autotune = false, .workspace_limit = size_t{5} * 2 * 128 * 128 * 2});
  Conformity conformity(backend, kExactMemory);
  for (const Shape& qkv : {Shape{10, 7, 192}, Shape{3, 90, 48}, Shape{1, 261, 48}}) {
    conformity.check(
        {"attention", [&](Sketch& sketch) { return attention(sketch.activations(qkv), 2); }},
        Precision::bf16);
  }
  EXPECT_THAT(conformity.faults(), testing::IsEmpty());
  const auto& plans = backend.attention_planner().plans();
  EXPECT_EQ(plans.size(), 3);  // the forward pass, the whole chunks and the last one
  for (const auto& [problem, plan] : plans) EXPECT_TRUE(plan.has_value()) << problem;
}

TEST_F(CudaKernels, NoIntermediateResultOverflowsInFp16) {
  machine.gpus = {gpu::t4()};
  const auto backend = gpu_backend();
  const auto add_layers = [](Sketch& sketch) {
    attention(sketch.activations({2, 5, 48}, 0, 1000), 2);
    layer_norm(sketch.activations({3, 64}, 30'000, 5000), sketch.numbers({64}),
               sketch.numbers({64}), 1e-6);
    fused_linear(sketch.activations({3, 16}, 0, 1000), {.weight = sketch.numbers({8, 16}, 0, 1000),
                                                        .scale = sketch.numbers({8}, 0, 1e-4)});
  };
  EXPECT_THAT(faults_of_layer(*backend, Precision::fp16, add_layers), testing::IsEmpty());
}

TEST_F(CudaKernels, AttentionNeedsLittleWorkspaceForAnyBatchOrImage) {
  machine.gpus = {gpu::t4()};  // for which cuDNN has no fused kernel
  machine.gpus[0].multiprocessors = 132;
  const auto backend = gpu_backend();
  for (const auto& [images, tokens] : {std::pair{4096, 257}, {256, 1370}, {8, 21'610}}) {
    const Operation operation{op::Attention{.heads = 6},
                              {{DType::f16, {images, tokens, 1152}}, {}, {}},
                              {{DType::f16, {images, tokens, 384}}, {}}};
    EXPECT_LT(backend->prepare(operation).workspace_bytes, 80 << 20) << tokens;
  }
}

TEST_F(CudaKernels, APlanThatFailsToRunIsPassedOverWhetherOrNotPlansAreTimed) {
  for (const bool autotune : {true, false}) {
    const auto backend = gpu_backend({.autotune = autotune});
    machine.failing_convolutions = 2;
    Conformity conformity(*backend, kExactMemory);
    conformity.check(*std::ranges::find(examples(), "conv_2x5x4x7_to9_k3_s1", &Example::name),
                     Precision::bf16);
    EXPECT_THAT(conformity.faults(), testing::IsEmpty());
  }
}

}  // namespace
}  // namespace passl::test
