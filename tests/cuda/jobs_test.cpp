// Whole jobs on the doubles.

#include "backends/cuda/search.h"
#include "core/support/files.h"
#include "jobs/embed.h"
#include "jobs/probing/probe.h"
#include "jobs/train.h"
#include "tests/cuda/fixture.h"

namespace passl::test {
namespace {

/// Rewrites a checkpoint with another value in one of its scalars.
void change_tensor(const std::string& path, const std::string& changed, double value) {
  const SafetensorsFile file(path);
  std::vector<TensorToWrite> tensors;
  for (const std::string& name : file.names()) {
    tensors.push_back({name, file.type(name), [&, name] {
                         return name == changed ? encode({{value}}, DType::f32) : file.read(name);
                       }});
  }
  Metadata metadata = file.metadata();
  metadata.erase("checksum");
  write_safetensors(path, tensors, metadata);
}

constexpr TrainMode kDryRun{.dry_run = true};

class CudaJobs : public OnDoubles {
 protected:
  /// Trains a tiny model, and keeps what the run prints in `said`.
  TrainSummary run(const std::string& output, std::vector<std::string> overrides,
                   TrainMode mode = {}) {
    overrides.insert(overrides.begin(),
                     {"backbone.width=2", "batch_size=4", "data.image_size=8", "method.dim=4",
                      "log_every=1", "checkpoint_every=3", "cuda.autotune=false"});
    testing::internal::CaptureStderr();
    const std::shared_ptr<void> keep(
        nullptr, [&](void* /*none*/) { said = testing::internal::GetCapturedStderr(); });
    return train({.config = "moco.yaml",
                  .overrides = overrides,
                  .data = "synthetic:40",
                  .output = scratch / output,
                  .start = {.resume = ""},
                  .mode = mode});
  }
  std::string state(const std::string& output) const {
    return read_file(scratch / output + "/last.safetensors");
  }

  Scratch scratch;
  std::string said;
};

TEST_F(CudaJobs, AutoTakesTheGpuAndResumesOnItBitForBit) {
  EXPECT_EQ(run("whole", {"max_steps=5"}).steps, 5);
  EXPECT_THAT(said, mentions("device = cuda", "device: cuda:0 (NVIDIA H100", "precision = bf16"));
  EXPECT_EQ(machine.graph_launches, 3 * 4);  // the programs for colour, the batch and the update
  run("parts", {"max_steps=2"});
  run("parts", {"max_steps=5", "cuda.graph=false"});
  EXPECT_EQ(state("parts"), state("whole"));
}

TEST_F(CudaJobs, CheckpointsMoveBetweenCpuAndGpu) {
  const double stayed = run("cpu", {"precision=fp32", "max_steps=3", "device=cpu"}).loss;
  EXPECT_TRUE(machine.kernels.empty());
  run("moved", {"precision=fp32", "max_steps=1", "device=cpu"});
  run("moved", {"precision=fp32", "max_steps=2", "device=cuda"});
  EXPECT_FALSE(machine.kernels.empty());
  EXPECT_NEAR(run("moved", {"precision=fp32", "max_steps=3", "device=cpu"}).loss, stayed, 1e-3);

  const auto features = [&](const std::string& device) {
    const std::string path = scratch / device + ".npy";
    embed({.backbone = {.checkpoint = scratch / "moved", .device = device},
           .data = "synthetic:3",
           .output = path});
    const std::string bytes = read_file(path);
    return decode(std::as_bytes(std::span(bytes).last(3 * 16 * sizeof(float))), DType::f32);
  };
  EXPECT_LT(relative_error(features("cuda"), features("cpu")), 1e-5);
}

TEST_F(CudaJobs, TheProbesRunOnTheGpuAndScoreAsOnTheCpu) {
  run("a", {"precision=fp32", "max_steps=0", "device=cpu"});
  for (int i = 0; i < 24; ++i) {
    scratch.write(fmt::format("images/{}/{}.ppm", i % 3, i),
                  noisy_picture(i, 8, {100 + 20 * (i % 3), 128, 128}));
  }
  const ProbeData data =
      separate_sides(open_labelled(open_named(scratch / "images", {}), {}), {.holdout = 0.5});
  const ProbeSettings settings{.sgd = SgdSettings{.epochs = 1, .batch_size = 6, .rates = {1, 10}}};
  const auto scores = [&](const std::string& device) {
    return probe({.checkpoint = scratch / "a", .device = device}, data, settings);
  };
  const ProbeScores on_cpu = scores("cpu");
  FeatureExtractor({.checkpoint = scratch / "a", .device = "cuda"})
      .extract(*data.val.images, [](auto...) {});
  const size_t backbones_kernels = machine.kernels.size();
  const ProbeScores on_gpu = scores("cuda");
  EXPECT_GT(machine.kernels.size(), backbones_kernels + 5);
  EXPECT_EQ(on_gpu.linear.ranks, on_cpu.linear.ranks);
  EXPECT_EQ(on_gpu.knn.predicted, on_cpu.knn.predicted);
  EXPECT_EQ(on_gpu.sgd.value_or(SgdScores{}).predictions.ranks,
            on_cpu.sgd.value_or(SgdScores{}).predictions.ranks);
}

TEST_F(CudaJobs, AT4GetsFp16AndComputesABf16RecipeInFp32) {
  machine.gpus = {gpu::t4()};
  run("a", {}, kDryRun);
  EXPECT_THAT(said, mentions("precision = fp16", "the Tesla T4 has fp16", "GB), fp16"));
  run("a", {"precision=bf16"}, kDryRun);
  EXPECT_THAT(said, mentions("warning", "computes in fp32", "GB), fp32"));
}

TEST_F(CudaJobs, AnFp16RunSurvivesAPlantedOverflowAndKeepsItsScaleOnAnyDevice) {
  machine.gpus = {gpu::t4()};
  for (const std::string folder : {"whole", "parts"}) {
    run(folder, {"max_steps=1"});
    change_tensor(scratch / folder + "/last.safetensors", "loss_scale", 0x1p24);
  }
  const TrainSummary whole = run("whole", {"max_steps=8"});
  EXPECT_THAT(said, mentions("step 2 was skipped", "overflowed", "scale is now 1048576"));
  EXPECT_THAT(whole.skipped_steps, testing::AllOf(testing::Ge(2), testing::Le(5)));

  // It stops and saves amid the overflows, which are no sign of bad weights.
  run("parts", {"max_steps=3"});
  const auto saved_scale = [&] {
    return values_of(SafetensorsFile(scratch / "parts/last.safetensors"), "loss_scale");
  };
  EXPECT_EQ(saved_scale(), Values{0x1p16});
  run("parts", {"max_steps=8"});
  EXPECT_EQ(state("parts"), state("whole"));

  EXPECT_EQ(run("parts", {"max_steps=9", "device=cpu"}).skipped_steps, 0);
  EXPECT_THAT(said, mentions("precision = fp16", "this processor computes in fp32"));
  EXPECT_THAT(read_file(scratch / "parts/metrics.jsonl"),
              testing::ContainsRegex(R"("step":9,.*"loss_scale")"));
  EXPECT_EQ(run("parts", {"max_steps=10"}).steps, 10);
}

TEST_F(CudaJobs, AParameterServerGetsTheUnscaledGradient) {
  run("plain", {"max_steps=2", "precision=fp16"});
  run("served", {"max_steps=2", "precision=fp16", "parallel.strategy=parameter_server"});
  for (const char* name : {"backbone.conv1.weight", "loss_scale", "loss_scale.quiet_steps"}) {
    EXPECT_LT(relative_error(values_of(SafetensorsFile(scratch / "served/last.safetensors"), name),
                             values_of(SafetensorsFile(scratch / "plain/last.safetensors"), name)),
              1e-2)
        << name;
  }
}

TEST_F(CudaJobs, TimedEnginesAreKeptSoThatRunsRepeatAndResumeBitForBit) {
  const auto timed = [&](const std::string& output, const std::string& steps) {
    ++machine.timing_seed;
    run(output, {"cuda.autotune=true", "precision=fp32", "backbone.width=1", steps});
  };
  const auto empty_the_cache = [&] { std::filesystem::remove_all(cache / "passl"); };
  timed("whole", "max_steps=2");
  timed("parts", "max_steps=1");
  std::filesystem::copy(scratch / "parts", scratch / "forgetful");
  std::filesystem::remove(scratch / "forgetful/cudnn-engines.json");

  empty_the_cache();
  timed("parts", "max_steps=2");
  EXPECT_EQ(state("parts"), state("whole"));
  timed("forgetful", "max_steps=2");
  EXPECT_NE(state("forgetful"), state("whole")) << "or the record would be of no use";
}

TEST_F(CudaJobs, ANamedGpuIsTheOnlyOneTouchedAndTheCallersDeviceStays) {
  machine.gpus.resize(3);
  run("a", {"device=cuda:2", "max_steps=3"});
  EXPECT_THAT(said, mentions("device: cuda:2 (NVIDIA H100"));
  EXPECT_THAT(machine.contexts, testing::ElementsAre(2));

  // As a script does that also uses PyTorch.
  cudaSetDevice(0);
  auto extractor = std::make_unique<FeatureExtractor>(
      BackboneRequest{.checkpoint = scratch / "a", .device = "cuda:2"});
  EXPECT_EQ(gpu::current_gpu(), 0);
  cudaSetDevice(1);
  int rows = 0;
  extractor->extract(*open_dataset("synthetic:3", {}), [&](auto...) { ++rows; });
  extractor.reset();
  EXPECT_EQ(rows, 3);
  EXPECT_EQ(gpu::current_gpu(), 1);

  for (const std::string wrong : {"cuda:3", "cuda:-1", "cuda:N"})
    EXPECT_THAT(refusal([&] { run("b", {"device=" + wrong}); }),
                mentions(wrong, "cuda:2 (NVIDIA H100"));
}

TEST(CudaSearch, AV100NeedsAnOlderCudnn) {
  EXPECT_EQ(cuda::gpu_obstacle("V100", 70, 70, 91002), "");
  EXPECT_THAT(cuda::gpu_obstacle("V100", 70, 70, 91100), mentions("V100", "7.0", "<9.11"));
  EXPECT_EQ(cuda::gpu_obstacle("T4", 75, 70, 92900), "");
}

TEST_F(CudaJobs, EachObstacleIsNamedAndAutoFallsBackToTheCpu) {
  const auto expect_obstacle = [&](const char* text) {
    EXPECT_THAT(refusal([&] { run("a", {"device=cuda"}); }), mentions("device", text));
    run("a", {}, kDryRun);
    EXPECT_THAT(said, mentions("device = cpu", text));
  };
  machine.gpus = {{.name = "Tesla K80", .major = 3, .minor = 7}};
  expect_obstacle("compute capability 3.7");
  machine.gpus.clear();
  expect_obstacle("CUDA_VISIBLE_DEVICES");
  machine.driver = 11040;
  expect_obstacle("CUDA 11.4");
  machine.driver = 0;
  expect_obstacle("no NVIDIA driver");
  EXPECT_FALSE(is_there(scratch / "a"));
}

TEST_F(CudaJobs, AModelThatWillNotFitIsRefusedWithASizeThatWould) {
  machine.gpus[0].memory = 160'000'000;
  machine.refuses_trials = true;
  const std::vector<std::string> large{"batch_size=40", "bn_group_size=2", "data.image_size=256"};
  const int64_t fitted = run("a", large, kDryRun).layout.micro_batch_size;
  EXPECT_LT(fitted, 40);
  EXPECT_THAT(said, testing::Not(mentions("warning")));
  std::vector<std::string> whole = large;
  whole.emplace_back("micro_batch_size=40");
  EXPECT_THAT(refusal([&] { run("a", whole); }),
              mentions("MB of memory", fmt::format("micro_batch_size to {}", fitted)));
  EXPECT_EQ(machine.graph_launches, 0);
  EXPECT_FALSE(is_there(scratch / "a"));
}

TEST_F(CudaJobs, ThePlanLeavesOutWhatOthersHoldOfTheGpu) {
  machine.gpus[0].memory = 300'000'000;
  machine.refuses_trials = true;
  const std::vector<std::string> large{"batch_size=40", "bn_group_size=2", "data.image_size=256"};
  const int64_t when_idle = run("a", large, kDryRun).layout.micro_batch_size;
  machine.held_by_others = 20'000'000;  // which passes for our own context
  EXPECT_EQ(run("a", large, kDryRun).layout.micro_batch_size, when_idle);
  EXPECT_THAT(said, testing::Not(mentions("other programs")));

  machine.held_by_others = 150'000'000;
  const TrainSummary shared = run("a", large, kDryRun);
  EXPECT_LT(shared.layout.micro_batch_size, when_idle);
  EXPECT_LT(shared.layout.memory_bytes,
            machine.gpus[0].memory - machine.held_by_others - (32 << 20));
  EXPECT_THAT(said, mentions("memory_limit_gb", "other programs hold"));
  machine.held_by_others = 260'000'000;
  EXPECT_THAT(refusal([&] { run("a", large); }), mentions("stop the other programs", "cuda:N"));
}

TEST_F(CudaJobs, Fp64StaysOnTheCpu) {
  run("a", {"precision=fp64"}, kDryRun);
  EXPECT_THAT(said, mentions("float64 reference"));
  EXPECT_THAT(refusal([&] { run("a", {"precision=fp64", "device=cuda"}); }), mentions("fp64"));
}

}  // namespace
}  // namespace passl::test
