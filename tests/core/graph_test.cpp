#include <cmath>
#include <numeric>

#include "backends/backends.h"
#include "core/graph/gradients.h"
#include "core/operations/convolution.h"
#include "core/operations/cost.h"
#include "core/operations/standardize.h"
#include "core/ops.h"
#include "core/runtime/program.h"
#include "losses/sinkhorn.h"
#include "tests/checks/examples.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

/// A sketch running on the reference back end.
struct Running {
  explicit Running(const Sketch& sketch)
      : store(*backend, sketch.variables), program(*backend, sketch.graph) {
    program.bind(store);
    for (const auto& [variable, values] : sketch.inputs) store.write(*variable, values);
    program.run();
  }

  std::unique_ptr<Backend> backend = make_reference_backend();
  Store store;
  Program program;
};

TEST(Gradients, MatchFiniteDifferences) {
  constexpr double kStep = 1e-6;
  for (const Example& example : examples()) {
    if (!example.smooth) continue;
    Sketch sketch(Precision::fp64);
    sketch.differentiate(example.build(sketch));
    Running running(sketch);
    for (size_t i = 0; i < sketch.sources.size(); ++i) {
      const Variable& source = *sketch.sources[i];
      const std::vector<double>& start = sketch.inputs[&source];
      const std::vector<double> direction = sketch.normal(source.type.elements());
      const auto loss_at = [&](double t) {
        std::vector<double> moved = start;
        for (size_t k = 0; k < moved.size(); ++k) moved[k] += t * direction[k];
        running.store.write(source, moved);
        running.program.run();
        return running.store.read_scalar(*sketch.loss);
      };
      const double measured = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
      loss_at(0);
      const std::vector<double> gradient = running.store.read(*sketch.source_gradients[i]);
      double predicted = 0;
      for (size_t k = 0; k < gradient.size(); ++k) predicted += gradient[k] * direction[k];
      EXPECT_NEAR(predicted, measured, 1e-6 * (1 + std::abs(measured)))
          << example.name << ", source " << i;
    }
  }
}

TEST(Gradients, AreNotMadeForWhatNoSourceReaches) {
  Sketch sketch(Precision::fp64);
  const Tensor image = standardize(sketch.bytes({1, 4, 4, 3}), {{0, 0, 0}, {1, 1, 1}}, DType::f64);
  sketch.differentiate(conv(image, sketch.numbers({2, 1, 1, 3})));
  for (const Node& node : sketch.graph.nodes()) EXPECT_NE(name_of(node.op), "ConvInputGrad");
}

TEST(Gradients, OfARowOfZerosStayFinite) {
  Sketch sketch(Precision::fp64);
  sketch.differentiate(l2_normalize(sketch.numbers({2, 3}, 0, 0)));
  for (const double value : Running(sketch).store.read(*sketch.source_gradients[0])) {
    EXPECT_TRUE(std::isfinite(value));
  }
}

TEST(Graph, DropsWhatReachesNoVariable) {
  Sketch sketch(Precision::fp64);
  const Tensor x = sketch.numbers({3});
  exp(exp(x));
  sketch.graph.emit(sketch.variables.declare("y", x.type(), Region::exchange), x * 2);
  EXPECT_EQ(sketch.graph.live_nodes().size(), 1);
}

TEST(Graph, RefusesShapesThatDoNotFit) {
  Sketch s(Precision::fp32);
  EXPECT_THROW(s.numbers({2, 3}) + s.numbers({3, 2}), std::logic_error);
  EXPECT_THROW(matmul(s.numbers({2, 3}), s.numbers({2, 3})), std::logic_error);
  EXPECT_THROW(conv(s.activations({1, 4, 4, 3}), s.numbers({8, 3, 3, 4})), std::logic_error);
}

TEST(Regroup, DealsImagesRoundTheGroups) {
  Sketch s(Precision::fp64);
  const Variable& rows = s.given({DType::f64, {7, 1}}, {0, 1, 2, 3, 4, 5, 6});
  const Variable& dealt = s.variables.declare("dealt", rows.type, Region::exchange);
  s.graph.emit(dealt, regroup(s.graph.read(rows), 3));
  EXPECT_EQ(Running(s).store.read(dealt), (std::vector<double>{0, 3, 6, 1, 4, 2, 5}));
}

TEST(Planner, NeverOverlapsBlocksThatLiveTogether) {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Lifetime> blocks(1 + random.below(40));
    for (Lifetime& block : blocks) {
      block.bytes = 1 + random.below(5000);
      block.first = random.below(30);
      block.last = block.first + random.below(10);
    }
    const Packing packing = pack(blocks);
    for (size_t i = 0; i < blocks.size(); ++i) {
      ASSERT_EQ(packing.offsets[i] % kAlignment, 0);
      ASSERT_LE(packing.offsets[i] + blocks[i].bytes, packing.bytes);
      for (size_t j = 0; j < i; ++j) {
        ASSERT_TRUE(blocks[i].last < blocks[j].first || blocks[j].last < blocks[i].first ||
                    packing.offsets[i] + blocks[i].bytes <= packing.offsets[j] ||
                    packing.offsets[j] + blocks[j].bytes <= packing.offsets[i]);
      }
    }
  }
}

TEST(Planner, RunsAChainInOneBlock) {
  Sketch sketch(Precision::fp64);
  Tensor x = sketch.numbers({32, 32});
  for (int i = 0; i < 20; ++i) x = sigmoid(x);
  sketch.graph.emit(sketch.variables.declare("y", x.type(), Region::exchange), x);
  EXPECT_EQ(Running(sketch).program.arena_bytes(), x.type().bytes());
}

TEST(Sinkhorn, StaysFiniteInFp32WithScoresNearOne) {
  Sketch sketch(Precision::fp32);
  const Tensor codes = Sinkhorn{.epsilon = 0.03}(sketch.numbers({64, 10}, 0.99, 0.003));
  const Variable& result = sketch.variables.declare("codes", codes.type(), Region::exchange);
  sketch.graph.emit(result, codes);
  const auto backend = make_cpu_backend();
  Store store(*backend, sketch.variables);
  Program program(*backend, sketch.graph);
  program.bind(store);
  for (const auto& [variable, values] : sketch.inputs) store.write(*variable, values);
  program.run();
  const std::vector<double> got = store.read(result);
  EXPECT_NEAR(std::reduce(got.begin(), got.end()), 64, 1e-3);
}

TEST(Op, GivesBackItsOwnStructAndNoOther) {
  const Op conv = op::Conv{.stride = 2};
  EXPECT_EQ(name_of(conv), "Conv");
  ASSERT_TRUE(conv.is<op::Conv>());
  EXPECT_EQ(conv.as<op::Conv>()->stride, 2);
  EXPECT_EQ(conv.as<op::ConvInputGrad>(), nullptr);
}

TEST(Op, CountsTheMultiplicationsOfATransposedProduct) {
  Sketch sketch(Precision::fp64);
  similarities(sketch.numbers({2, 3}), sketch.numbers({5, 3}));
  EXPECT_EQ(multiplications_in(describe(sketch.graph.nodes().back())), 2 * 3 * 5);
}

TEST(Variables, AParameterNeedsAKindWhichItsMirrorKeeps) {
  Variables variables;
  const TensorType type{DType::f32, {4}};
  EXPECT_THROW(variables.declare("bias", type, Region::parameters), std::logic_error);
  const Variable& bias = variables.declare("bias", type, Region::parameters, VariableKind::bias);
  EXPECT_EQ(variables.mirror(bias, Region::teacher, "teacher.").kind, VariableKind::bias);
}

}  // namespace
}  // namespace passl::test
