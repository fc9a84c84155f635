// What the CPU's matrix products promise beyond the conformance suite, whose operands are all of
// one size and whose errors are judged by the largest value of a whole tensor.

#include <cmath>

#include "backends/backends.h"
#include "backends/host_backend.h"
#include "core/operations/convolution.h"
#include "core/ops.h"
#include "core/runtime/program.h"
#include "tests/checks/examples.h"
#include "tests/checks/numbers.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

Values result_on(Backend& backend, Sketch& s, const Variable& result) {
  Store store(backend, s.variables);
  Program program(backend, s.graph);
  program.bind(store);
  for (const auto& [variable, values] : s.inputs) store.write(*variable, values);
  program.run();
  return store.read(result);
}

const Variable& emitted(Sketch& s, Tensor tensor) {
  const Variable& result = s.variables.declare("result", tensor.type(), Region::exchange);
  s.graph.emit(result, tensor);
  return result;
}

Values transposed(const Values& matrix, int64_t columns) {
  const int64_t rows = std::ssize(matrix) / columns;
  Values result(matrix.size());
  for (int64_t i = 0; i < std::ssize(matrix); ++i)
    result[i % columns * rows + i / columns] = matrix[i];
  return result;
}

enum class Way : uint8_t { forward, input_gradient, weight_gradient };

/// Multiplies a[rows, depth] by the transpose of b[columns, depth] as a 1x1 convolution does.
Values product(Way way, const Values& a, const Values& b, int64_t depth,
               Precision precision = Precision::fp32, const op::Conv& conv = {}) {
  Sketch s(precision);
  const int64_t rows = std::ssize(a) / depth;
  const int64_t columns = std::ssize(b) / depth;
  const auto operand = [&](const Values& values, DType dtype, bool is_transposed) {
    const int64_t count = std::ssize(values) / depth;
    return s.graph.read(is_transposed
                            ? s.given({dtype, {depth, 1, 1, count}}, transposed(values, depth))
                            : s.given({dtype, {count, 1, 1, depth}}, values));
  };
  const bool sums_rows = way == Way::weight_gradient;
  const Tensor left = operand(a, s.activation, sums_rows);
  const Tensor right = operand(b, sums_rows ? s.activation : s.master, way != Way::forward);
  const TensorType type{sums_rows ? s.master : s.activation, {rows, 1, 1, columns}};
  const Op op = way == Way::forward ? Op(conv) : Op(op::ConvInputGrad{conv});
  const Tensor result = sums_rows ? s.graph.add(op::ConvWeightGrad{}, {right, left}, {type})[0]
                                  : s.graph.add(op, {left, right}, {type})[0];
  return result_on(*make_cpu_backend(), s, emitted(s, result));
}

class CpuProducts : public testing::TestWithParam<Way> {
 protected:
  static constexpr int64_t kRows = 70;
  static constexpr int64_t kColumns = 96;
  static constexpr int64_t kDepth = 530;

  static Values in_fp32(const Values& values) {
    return decode(encode(values, DType::f32), DType::f32);
  }

  Sketch source{Precision::fp32};
  Values a = source.normal(kRows * kDepth);
  Values b = source.normal(kColumns * kDepth);
};

TEST_P(CpuProducts, AreAccurateInEachElementWhateverTheScaleOfItsRowAndColumn) {
  for (int64_t i = 0; i < std::ssize(a); ++i) {
    const int64_t row = i / kDepth;
    if (row % 3 == 1) a[i] = std::abs(a[i]) + 1;          // as after a ReLU
    if (row % 3 == 2 && i % kDepth == row) a[i] *= 1000;  // as in a ViT's largest channels
    a[i] *= std::pow(10.0, row % 41 - 20);
  }
  for (int64_t i = 0; i < std::ssize(b); ++i) b[i] *= std::pow(10.0, i / kDepth % 21 - 10);
  a = in_fp32(a);
  b = in_fp32(b);
  const Values got = product(GetParam(), a, b, kDepth);
  double worst = 0;
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    double exact = 0;
    double left = 0;
    double right = 0;
    for (int64_t k = 0; k < kDepth; ++k) {
      const double x = a[i / kColumns * kDepth + k];
      const double y = b[i % kColumns * kDepth + k];
      exact += x * y;
      left += x * x;
      right += y * y;
    }
    ASSERT_TRUE(std::isfinite(got[i]));
    worst = std::max(worst, std::abs(got[i] - exact) / std::sqrt(left * right));
  }
  EXPECT_LT(worst, 1e-6);  // of the product of the two lengths
}

// AdamW would turn any rounding error in a dead channel's gradient into a full step.
TEST_P(CpuProducts, GiveExactZerosForARowOrAColumnOfZeros) {
  std::fill_n(&a[5 * kDepth], kDepth, 0);
  std::fill_n(&b[40 * kDepth], kDepth, 0);
  const Values got = product(GetParam(), a, b, kDepth);
  for (int64_t i = 0; i < kRows * kColumns; ++i)
    ASSERT_EQ(got[i] == 0, i / kColumns == 5 || i % kColumns == 40) << i;
}

TEST_P(CpuProducts, PassOnWhatIsNotFiniteToItsOwnRowOrColumnAlone) {
  a[5 * kDepth + 2] = NAN;
  a[6 * kDepth] = INFINITY;
  b[41 * kDepth - 1] = -INFINITY;
  const Values got = product(GetParam(), a, b, kDepth);
  for (int64_t i = 0; i < kRows * kColumns; ++i) {
    const bool is_hit = i / kColumns == 5 || i / kColumns == 6 || i % kColumns == 40;
    ASSERT_EQ(std::isfinite(got[i]), !is_hit) << i;
  }
}

INSTANTIATE_TEST_SUITE_P(Conformance, CpuProducts,
                         testing::Values(Way::forward, Way::input_gradient, Way::weight_gradient));

// The large result is written past the cache.
TEST(CpuConformance, ARowsProductIsTheSameInAnyBatch) {
  constexpr int64_t kDepth = 64;
  constexpr int64_t kColumns = 1024;
  Sketch source(Precision::fp32);
  const Values few = source.normal(7 * kDepth);
  const Values weight = source.normal(kColumns * kDepth);
  Values many;
  for (int i = 0; i < 430; ++i) many.insert(many.end(), few.begin(), few.end());
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    const Values alone = product(Way::forward, few, weight, kDepth, precision);
    const Values among = product(Way::forward, many, weight, kDepth, precision);
    for (size_t i = 0; i < among.size(); ++i) ASSERT_EQ(among[i], alone[i % alone.size()]) << i;
  }
}

// An odd number of rows repeats, so each has two partners. The large result is written past the
// cache.
TEST(CpuConformance, SkippingZerosGivesARowTheSameProductBesideAnyOther) {
  constexpr int64_t kDepth = 320;
  constexpr int64_t kColumns = 1024;
  Sketch source(Precision::fp32);
  Values few = source.normal(7 * kDepth);
  for (double& value : few) value = std::max(value, 0.0);
  Values weight = source.normal(kColumns * kDepth);
  // Two huge terms cancel, so that any change in the order of a sum shows even in bf16.
  for (int64_t i = 0; i < std::ssize(few); i += kDepth) few[i + 10] = few[i + 41] = 0x1p20;
  for (int64_t i = 0; i < std::ssize(weight); i += kDepth) weight[i + 41] = -weight[i + 10];
  std::fill_n(&few[2 * kDepth], 2 * kDepth, 0);
  few[5 * kDepth + 70] = NAN;
  Values many;
  for (int i = 0; i < 420; ++i) many.insert(many.end(), few.begin(), few.end());
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    for (const Way way : {Way::forward, Way::input_gradient}) {
      const Values alone = product(way, few, weight, kDepth, precision, {.is_sparse = true});
      const Values among = product(way, many, weight, kDepth, precision, {.is_sparse = true});
      for (int64_t i = 0; i < std::ssize(among); ++i) {
        const int64_t row = i / kColumns % 7;
        const double expected = row == 2 || row == 3 ? 0 : alone[i % alone.size()];
        const bool is_right = row == 5 ? std::isnan(among[i]) : among[i] == expected;
        if (!is_right) FAIL() << name_of(precision) << " at " << i << ": " << among[i];
      }
    }
  }
}

/// The CPU back end, which folds norms only if asked to.
struct FoldingBackend : HostBackend {
  std::string description() const override { return inner->description(); }
  Kernel prepare(const Operation& operation) override { return inner->prepare(operation); }
  std::optional<Kernel> prepare_folded(const Operation& conv, const Operation& norm) override {
    const std::optional<Kernel> kernel =
        may_fold ? inner->prepare_folded(conv, norm) : std::nullopt;
    folded += kernel ? 1 : 0;
    return kernel;
  }

  std::unique_ptr<Backend> inner = make_cpu_backend();
  bool may_fold = false;
  int folded = 0;
};

TEST(CpuConformance, FoldingANormIntoItsConvolutionChangesNoBit) {
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    Sketch s(precision);
    const auto convolved = [&](Tensor x, int64_t size, int64_t stride = 1, bool is_sparse = false) {
      return conv(x, s.numbers({64, size, size, 64}, 0, 0.1), {stride, size / 2, is_sparse});
    };
    const auto normalized = [&](Tensor x, Tensor residual, bool relu) {
      return frozen_norm(x, s.numbers({64}), s.numbers({64}), residual, s.numbers({64}),
                         s.numbers({64}, 3, 0.5), relu);
    };
    Tensor x = s.activations({5, 11, 10, 64});
    x = normalized(convolved(x, 1), x, true);
    x = normalized(convolved(x, 1, 1, true), x, true);
    x = normalized(convolved(x, 3), x, true);
    x = normalized(convolved(x, 3), {}, false);
    x = normalized(convolved(x, 3, 2), {}, false);
    const Tensor read_twice = convolved(x, 1);
    const Variable& result = emitted(s, normalized(read_twice, read_twice, false));

    FoldingBackend backend;
    const Values apart = result_on(backend, s, result);
    backend.may_fold = true;
    EXPECT_EQ(distance(result_on(backend, s, result), apart), 0) << name_of(precision);
    if (precision == Precision::fp32) {
      EXPECT_EQ(backend.folded, 5);
    }
  }
}

}  // namespace
}  // namespace passl::test
