// Checks the reference definitions of the fused layers against the same formulas written with the
// small generic operations. The conformance suite then holds the fast back ends to the reference.

#include "core/layer_ops.h"

#include <cmath>
#include <stdexcept>

#include "backends/backends.h"
#include "core/graph/gradients.h"
#include "core/operations/convolution.h"
#include "core/operations/matrices.h"
#include "core/ops.h"
#include "core/runtime/program.h"
#include "tests/checks/examples.h"
#include "tests/checks/numbers.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

class FusedLayers : public testing::Test {
 protected:
  Tensor table(const Shape& shape, const Values& values) {
    return s.graph.constant({s.master, shape}, values);
  }

  Values value_of(Tensor tensor) {
    const Variable& result =
        s.variables.declare(fmt::format("result{}", results_++), tensor.type(), Region::exchange);
    s.graph.emit(result, tensor);
    const auto backend = make_reference_backend();
    Store store(*backend, s.variables);
    Program program(*backend, s.graph);
    program.bind(store);
    for (const auto& [variable, values] : s.inputs) store.write(*variable, values);
    program.run();
    return store.read(result);
  }

  double gap(Tensor a, Tensor b) { return distance(value_of(a), value_of(b)); }

  /// Takes `count` columns of x from `first` on.
  Tensor columns_of(Tensor x, int64_t first, int64_t count) {
    const int64_t all = x.type().columns();
    Values picks(count * all);
    for (int64_t i = 0; i < count; ++i) picks[i * all + first + i] = 1;
    return similarities(x, table({count, all}, picks));
  }

  static constexpr double kRounding = 1e-12;
  Sketch s{Precision::fp64};

 private:
  int results_ = 0;
};

TEST_F(FusedLayers, LinearAppliesItsStepsInOrder) {
  const Tensor x = s.activations({2, 3, 5});
  const Tensor weight = s.numbers({8, 5});
  const Tensor bias = s.numbers({8});
  const Tensor scale = s.numbers({4});
  const Tensor residual = s.activations({2, 3, 4});
  const Tensor v = similarities(x, weight) + bias;
  const auto with = [&](op::Linear::Activation activation) {
    return fused_linear(x, {.weight = weight, .bias = bias, .activation = activation});
  };
  EXPECT_LT(gap(with(op::Linear::identity), v), kRounding);
  EXPECT_LT(gap(with(op::Linear::gelu), gelu(v)), kRounding);
  EXPECT_LT(gap(with(op::Linear::quick_gelu), v * sigmoid(v * 1.702)), kRounding);
  EXPECT_LT(gap(with(op::Linear::tanh_gelu),
                v * sigmoid((v + v * v * v * 0.044715) * 1.5957691216057308)),
            kRounding);
  const Tensor gates = columns_of(v, 0, 4);
  EXPECT_LT(gap(fused_linear(x, {.weight = weight,
                                 .bias = bias,
                                 .activation = op::Linear::silu,
                                 .gated = true,
                                 .scale = scale,
                                 .residual = residual}),
                gates * sigmoid(gates) * columns_of(v, 4, 4) * scale + residual),
            kRounding);
}

TEST_F(FusedLayers, PatchesAreAStridedConvolution) {
  const Tensor x = s.activations({2, 7, 11, 2});
  const Tensor weight = s.numbers({4, 3, 3, 2});
  const Tensor y = fused_linear(x, {.weight = weight});
  EXPECT_EQ(y.shape(), (Shape{2, 2, 3, 4}));
  EXPECT_LT(gap(y, conv(x, weight, {.stride = 3})), kRounding);
}

TEST_F(FusedLayers, DepthwiseIsAConvolutionThatMixesNoChannels) {
  const Tensor x = s.activations({2, 4, 7, 3});
  const Tensor bias = s.numbers({3});
  const Values filters = s.normal(75);
  Values full(filters.size() * 3);
  for (size_t i = 0; i < filters.size(); ++i) full[i * 3 + i / 25] = filters[i];
  EXPECT_LT(gap(depthwise_conv(x, table({3, 5, 5, 1}, filters), bias),
                conv(x, table({3, 5, 5, 3}, full), {.padding = 2}) + bias),
            kRounding);
}

TEST_F(FusedLayers, LayerNormUsesTheBiasedVariance) {
  const Tensor x = s.activations({2, 3, 5}, 2);
  const Tensor scale = s.numbers({5});
  const Tensor shift = s.numbers({5});
  const Tensor centred = x - row_sums(x) / 5.0;
  EXPECT_LT(gap(layer_norm(x, scale, shift, 0.25),
                centred * pow(row_sums(centred * centred) / 5.0 + 0.25, -0.5) * scale + shift),
            kRounding);
}

TEST_F(FusedLayers, ResponseNormComparesTheChannelsOfEachImage) {
  // The channels' lengths are 5 and 13 in the first image, and 0 and 2 in the second.
  const Tensor x = table({2, 1, 2, 2}, {3, 5, 4, 12, 0, 2, 0, 0});
  EXPECT_LT(distance(value_of(global_response_norm(x, table({2}, {2, 10}), table({2}, {1, 0}), 1)),
                     {7, 70, 9, 168, 1, 22, 1, 0}),
            kRounding);
}

TEST_F(FusedLayers, AttentionRotatesTheLastTokensOfEachHead) {
  const Tensor qkv = s.activations({2, 3, 24});
  const Values cosines = s.normal(4);
  const Values sines = s.normal(4);
  // The same tables for all three tokens, with each angle twice. The first token is not rotated.
  const auto in_full = [&](const Values& v, double first) {
    Values rows;
    for (int image = 0; image < 2; ++image)
      rows.insert(rows.end(),
                  {first, first, first, first, v[0], v[1], v[0], v[1], v[2], v[3], v[2], v[3]});
    return table({2, 3, 4}, rows);
  };
  const Tensor quarter_turn = table({4, 4}, {0, 0, -1, 0, 0, 0, 0, -1, 1, 0, 0, 0, 0, 1, 0, 0});
  for (const bool rotates : {false, true}) {
    const Tensor y = rotates ? attention(qkv, 2, table({2, 2}, cosines), table({2, 2}, sines))
                             : attention(qkv, 2);
    const auto rotated = [&](Tensor x) {
      return rotates ? x * in_full(cosines, 1) + similarities(x, quarter_turn) * in_full(sines, 0)
                     : x;
    };
    for (const int64_t head : {0, 4}) {
      const Tensor scores = similarities_by_image(rotated(columns_of(qkv, head, 4)),
                                                  rotated(columns_of(qkv, 8 + head, 4)));
      const Tensor want =
          matmul(softmax(scores / 2.0), columns_of(qkv, 16 + head, 4), {.batched = true});
      EXPECT_LT(gap(columns_of(y, head, 4), want), kRounding);
    }
  }
}

TEST_F(FusedLayers, TokensAreJoinedAndSlicedWithinEachImage) {
  const Tensor tokens =
      join_tokens(table({2, 1, 2, 1}, {1, 2, 3, 4}), table({1}, {9}), table({3, 1}, {10, 20, 30}));
  EXPECT_EQ(value_of(tokens), (Values{19, 21, 32, 19, 23, 34}));
  EXPECT_EQ(value_of(slice_tokens(tokens, 1, {2, 1})), (Values{21, 23}));
}

TEST_F(FusedLayers, RefuseOperandsThatDoNotFit) {
  const Tensor x = s.activations({2, 3, 12});
  EXPECT_THROW(fused_linear(x, {.weight = s.numbers({4, 11})}), std::logic_error);
  EXPECT_THROW(fused_linear(x, {.weight = s.numbers({5, 12}), .gated = true}), std::logic_error);
  EXPECT_THROW(fused_linear(x, {.weight = s.numbers({4, 12}), .residual = x}), std::logic_error);
  EXPECT_THROW(attention(x, 3), std::logic_error);
  EXPECT_THROW(attention(x, 1, s.numbers({4, 2}), s.numbers({4, 2})), std::logic_error);
  EXPECT_THROW(join_tokens(x, s.numbers({12}), s.numbers({3, 12})), std::logic_error);
  EXPECT_THROW(slice_tokens(x, 2, {2, 2, 12}), std::logic_error);
}

TEST(CpuLayers, GiveAnImageTheSameBitsInAnyBatch) {
  Sketch s(Precision::fp32);
  const Tensor weight = s.numbers({120, 400}, 0, 0.05);
  const Tensor channels = s.numbers({40});
  const Values image = s.normal(int64_t{67} * 400);
  const auto batch_ending_in_image = [&](int64_t images) -> const Variable& {
    Values batch = s.normal((images - 1) * std::ssize(image));
    batch.insert(batch.end(), image.begin(), image.end());
    const Tensor x = s.graph.read(s.given({s.activation, {images, 67, 400}}, batch));
    const Tensor qkv = fused_linear(x, {.weight = weight, .activation = op::Linear::gelu});
    const Tensor y = layer_norm(attention(qkv, 2), channels, channels, 1e-6);
    const Variable& result =
        s.variables.declare(fmt::format("of{}", images), y.type(), Region::exchange);
    s.graph.emit(result, y);
    return result;
  };
  const Variable& alone = batch_ending_in_image(1);
  const Variable& together = batch_ending_in_image(5);
  const auto backend = make_cpu_backend();
  Store store(*backend, s.variables);
  Program program(*backend, s.graph);
  program.bind(store);
  for (const auto& [variable, values] : s.inputs) store.write(*variable, values);
  program.run();
  const Values all = store.read(together);
  EXPECT_EQ(store.read(alone), Values(all.end() - alone.type.elements(), all.end()));
}

TEST(CpuLayers, AttentionNeedsNoMemoryForEachPairOfTokens) {
  Graph graph;
  const Variable qkv{.name = "qkv", .type = {DType::f32, {64, 16'384, 192}}, .init = {}};
  attention(graph.read(qkv), 1);
  const size_t bytes =
      make_serial_cpu_backend()->prepare(describe(graph.nodes().back())).workspace_bytes;
  EXPECT_LT(bytes, size_t{16} << 20U);  // one image's scores would take 1 GiB
}

}  // namespace
}  // namespace passl::test
