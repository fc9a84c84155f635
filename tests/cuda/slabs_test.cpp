// Batch-norm in slabs: how tensors are divided, and that the kernels are right on the parts.

#include "backends/cuda/slabs.h"

#include "core/operations/norm.h"
#include "tests/checks/conformance.h"
#include "tests/cuda/fixture.h"

namespace passl::test {
namespace {

using CudaSlabs = OnDoubles;

constexpr cuda::Device kH100{0, nullptr, 132, 50 << 20};

/// Returns the number of slabs of a batch of 256 in bf16, and the groups and channels of the first.
std::array<int64_t, 3> slabs_for(int64_t side, int64_t channels, const Op& op,
                                 const cuda::Device& device = kH100) {
  const TensorType x{DType::bf16, {256, side, side, channels}};
  const auto slabs = cuda::slabs_of({op, {x, {}, {}, {}, {}, {}, {}}, {x, {}, {}, {}}}, device);
  if (slabs.empty()) return {};
  return {std::ssize(slabs), slabs[0].groups, slabs[0].channels};
}

TEST_F(CudaSlabs, FillUpToHalfOfAnH100sCache) {
  using testing::ElementsAre;
  const op::BatchNorm norm{.groups = 8};
  EXPECT_THAT(slabs_for(7, 512, norm), ElementsAre(1, 8, 512));
  EXPECT_THAT(slabs_for(14, 1024, norm), ElementsAre(4, 2, 1024));
  EXPECT_THAT(slabs_for(56, 256, norm), ElementsAre(16, 1, 128));
  EXPECT_THAT(slabs_for(56, 256, op::BatchNormGrad{norm}), ElementsAre(32, 1, 64));
}

TEST_F(CudaSlabs, AreNotUsedWhereTheyWouldOnlyAddLaunches) {
  const op::BatchNorm norm{.groups = 8};
  EXPECT_EQ(slabs_for(112, 64, norm)[0], 0) << "they would be narrower than a cache line";
  EXPECT_EQ(slabs_for(14, 256, norm, {0, nullptr, 40, 4 << 20})[0], 0) << "on a T4";
  EXPECT_EQ(slabs_for(14, 256, op::BatchNormGrad{norm, op::BatchNormGrad::measure})[0], 0);
}

// A slab has 128 KB here. The groups are unequal, and the last slab across is narrower.
TEST_F(CudaSlabs, GiveTheReferencesResults) {
  machine.gpus = {{.multiprocessors = 1, .cache_per_multiprocessor = 256 << 10}};
  const auto backend = gpu_backend();
  Conformity conformity(*backend, {.margin = 0});
  struct Case {
    Shape x;
    int64_t groups;
    Precision precision;
    bool has_residual;
    int slabs;
    int gradient_slabs;
  };
  for (const Case& c : {Case{{5, 12, 13, 152}, 2, Precision::bf16, true, 4, 6},
                        Case{{5, 10, 11, 103}, 2, Precision::fp32, false, 4, 8},
                        Case{{23, 11, 11, 24}, 11, Precision::fp16, true, 2, 4}}) {
    const auto add_norm = [&](Sketch& s) {
      const int64_t channels = c.x.back();
      const TensorType vector{s.master, {channels}};
      const Tensor x = s.activations(c.x, 0.5, 2);
      const Tensor scale = s.numbers({channels});
      const Tensor shift = s.numbers({channels});
      const Tensor residual = c.has_residual ? s.activations(c.x) : Tensor{};
      const op::BatchNorm norm{c.groups, true};
      const auto out = s.graph.add(norm, {x, scale, shift, residual},
                                   {x.type(), {s.master, {c.groups, 2, channels}}, vector, vector});
      s.graph.add(op::BatchNormGrad{norm},
                  {x, scale, shift, out[1], c.has_residual ? out[0] : Tensor{}, s.activations(c.x),
                   s.activations(c.x)},
                  {x.type(), vector, vector, c.has_residual ? x.type() : TensorType{}});
      return Tensor{};
    };
    machine.kernel_launches = 0;
    conformity.check({name_of(c.x), add_norm}, c.precision);
    // Both operations run twice, the second time in place.
    EXPECT_EQ(machine.kernel_launches, 2 * (2 * c.slabs + 1 + 2 * c.gradient_slabs + 1));
  }
  EXPECT_THAT(conformity.faults(), testing::IsEmpty());
}

}  // namespace
}  // namespace passl::test
