// The real cuDNN plans for an H100 and a T4, through the code that training uses. CTest runs these
// with the cuDNN that the build found, and again with the newest that pip has.

#include "backends/cuda/backend.h"
#include "core/operations/convolution.h"
#include "recipe/bundled.h"
#include "tests/checks/operation_log.h"
#include "tests/cuda/fixture.h"
#include "tests/support/recipes.h"
#include "train/plan/step_plan.h"

namespace passl::test {
namespace {

class CudnnPlanning : public OnDoubles {
 protected:
  void SetUp() override {
    if (const char* release = std::getenv("PASSL_EXPECTED_CUDNN")) {
      ASSERT_THAT(locate_gpu_libraries().at(1), mentions(release));
    }
  }

  /// Makes a back end with enough memory for cuBLAS, but not for trying a plan out, which would
  /// take hours on the doubles. Each convolution therefore gets the first of its engines that can
  /// be built.
  static std::unique_ptr<cuda::CudaBackend> planner_for(const gpu::GpuModel& model,
                                                        const GpuSettings& settings = {}) {
    gpu::machine() = {};
    gpu::machine().gpus = {model};
    gpu::machine().refuses_trials = true;
    return std::make_unique<cuda::CudaBackend>(Gpu{}, settings);
  }

  /// Plans the convolutions of a recipe. The back end plans each distinct problem only once, so a
  /// recipe whose problems have all been seen costs only its trace.
  static void plan(Backend& backend, const std::string& name, Precision precision,
                   bool with_attention = false) {
    const int side = name.starts_with("cifar10") ? 32 : (name == "quickstart.yaml" ? 28 : 224);
    Recipe recipe = recipe_of(load_recipe(name), {"data.train=x"}, {1'281'167, side});
    recipe.training.precision = precision;
    OperationLog log;
    const StepPlan step(recipe.training, log, {.micro_batch_size = 256});
    for (const Operation& operation : log.operations) {
      const std::string_view kind = name_of(operation.op);
      if (kind.starts_with("Conv") || kind == "LinearGrad" ||
          (with_attention && kind.starts_with("Attention"))) {
        ASSERT_NO_THROW(backend.prepare(operation)) << name;
      }
    }
  }

  static std::vector<std::pair<std::string, cuda::Engine>> engines_of_every_recipe(
      cuda::CudaBackend& backend, Precision precision) {
    for (const BundledFile& file : bundled_files()) {
      if (!file.name.starts_with("defaults/") && !file.name.starts_with("presets/"))
        plan(backend, std::string(file.name), precision);
    }
    std::vector<std::pair<std::string, cuda::Engine>> engines;
    for (const auto& [problem, plan] : backend.planner().plans())
      engines.emplace_back(problem, plan.engine());
    EXPECT_GT(engines.size(), 400);
    return engines;
  }

  static void expect_every_recipe_on_tensor_cores(const gpu::GpuModel& model, Precision precision) {
    const auto backend = planner_for(model);
    for (const auto& [problem, engine] : engines_of_every_recipe(*backend, precision)) {
      EXPECT_TRUE(engine.uses_tensor_cores && !engine.is_fallback &&
                  engine.grade == cuda::Engine::good)
          << problem << " got engine " << engine.name;
    }
  }
};

TEST_F(CudnnPlanning, PutsEveryBundledRecipeOnAnH100sTensorCoresInBf16) {
  expect_every_recipe_on_tensor_cores({}, Precision::bf16);
}

TEST_F(CudnnPlanning, PutsEveryBundledRecipeOnAT4sTensorCoresInFp16) {
  expect_every_recipe_on_tensor_cores(gpu::t4(), Precision::fp16);
}

TEST_F(CudnnPlanning, KeepsEveryBundledRecipeOffTheTensorCoresAndTheGenericEngineInFp32) {
  const auto backend = planner_for({});
  for (const auto& [problem, engine] : engines_of_every_recipe(*backend, Precision::fp32)) {
    EXPECT_FALSE(engine.uses_tensor_cores) << problem;
    // cuDNN 9.29 has nothing better for one weight gradient on a map that small.
    EXPECT_TRUE(engine.grade != cuda::Engine::generic ||
                problem.find(", 2, 2, ") != std::string::npos)
        << problem;
  }
}

TEST_F(CudnnPlanning, PutsAllOfAViTBasesAttentionAtABatchOf256InFusedKernels) {
  const auto backend = planner_for({});
  plan(*backend, "imagenet/moco_v3_vit_b.yaml", Precision::bf16, /*with_attention=*/true);
  const auto& plans = backend->attention_planner().plans();
  EXPECT_EQ(plans.size(), 2);
  for (const auto& [problem, plan] : plans) {
    EXPECT_THAT(problem, mentions("bf16[256, 197, 12, 64]"));
    if (!plan) FAIL() << "cuDNN has no plan for " << problem;
    // The deterministic backward pass is the one that keeps the gradient of all scores.
    const size_t scores = size_t{256} * 12 * 197 * 197 * 2;
    EXPECT_EQ(plan->workspace_bytes() > scores, problem.starts_with("the backward")) << problem;
  }
}

// The heuristics suggest these engines for few of our problems, but a real GPU would use them for
// those.
TEST_F(CudnnPlanning, CanBuildTheEnginesThatAreCompiledAtRunTime) {
  const auto backend = planner_for({});
  cudnnHandle_t handle = nullptr;
  PASSL_CUDNN(cudnnCreate, &handle);
  const TensorType x{DType::bf16, {256, 14, 14, 256}};
  const cuda::ConvProblem problem{
      cuda::ConvProblem::forward, {1, 1}, x, {DType::bf16, {256, 3, 3, 256}}, x};
  int built = 0;
  for (const auto& engine : cuda::suitable_engines(graph_of(problem, handle), x.dtype, {})) {
    if (!engine.is_compiled_at_run_time || built > 0) continue;
    EXPECT_NO_THROW(cuda::ConvPlan(handle, engine));
    ++built;
  }
  EXPECT_EQ(built, 1);
}

Operation stem(DType dtype, int64_t output_side = 112) {
  return {op::Conv{2, 3},
          {{dtype, {256, 224, 224, 3}}, {DType::f32, {64, 7, 7, 3}}},
          {{dtype, {256, output_side, output_side, 64}}}};
}

TEST_F(CudnnPlanning, RefusesAWrongOutputSize) {
  const auto backend = planner_for({});
  backend->prepare(stem(DType::bf16));
  EXPECT_THAT([&] { backend->prepare(stem(DType::bf16, 113)); },
              testing::ThrowsMessage<std::runtime_error>(mentions("cannot plan", "113, 113")));
}

TEST_F(CudnnPlanning, KeepsToTheWorkspaceLimitAndUsesTf32OnlyIfAllowed) {
  const auto workspace = [](const GpuSettings& settings) {
    const size_t padded_operands = aligned(256 * 224 * 224 * 4 * 4) + aligned(64 * 7 * 7 * 4 * 4);
    return planner_for({}, settings)->prepare(stem(DType::f32)).workspace_bytes - padded_operands;
  };
  // For this shape, the engines that want memory are the tensor cores'.
  const size_t roomy = workspace({.tf32 = true});
  EXPECT_GT(roomy, 100 << 20);
  EXPECT_LE(workspace({.tf32 = true, .workspace_limit = 1 << 20}), 1 << 20);
  EXPECT_NE(workspace({.tf32 = false}), roomy);
}

TEST_F(CudnnPlanning, ReachesPastTwoBillionElements) {
  const TensorType x{DType::bf16, {4096, 56, 56, 256}};
  const TensorType dy{DType::bf16, {4096, 56, 56, 64}};
  const auto backend = planner_for({});
  backend->prepare({op::ConvWeightGrad{}, {x, dy}, {{DType::f32, {64, 1, 1, 256}}}});
  EXPECT_NE(backend->planner().plans().begin()->second.engine().grade, cuda::Engine::generic);
}

}  // namespace
}  // namespace passl::test
