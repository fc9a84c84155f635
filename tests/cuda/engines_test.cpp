// How one of cuDNN's engines is chosen.

#include "backends/cuda/backend.h"
#include "core/operations/convolution.h"
#include "core/support/files.h"
#include "tests/cuda/fixture.h"

namespace passl::test {
namespace {

class CudaEngines : public OnDoubles {
 protected:
  /// What one convolution gets from a new back end.
  struct Choice {
    std::string engine;
    int64_t microseconds;  // that a launch takes
    int trial_runs;
    EngineChoices record;
  };

  Choice choose(const GpuSettings& settings, const EngineChoices& adopted = {},
                DType dtype = DType::bf16) {
    const TensorType x{dtype, {4, 8, 8, 32}};
    const TensorType weight{DType::f32, {32, 3, 3, 32}};
    cuda::CudaBackend backend({}, settings);
    backend.adopt_engines(adopted);
    machine.convolutions = 0;
    const Kernel kernel = backend.prepare({op::Conv{1, 1}, {x, weight}, {x}});
    const int trial_runs = machine.convolutions;

    const std::array memory{backend.allocate(x.bytes()), backend.allocate(weight.bytes()),
                            backend.allocate(x.bytes()), backend.allocate(kernel.workspace_bytes)};
    backend.download({}, memory[0].get());
    const int64_t start = machine.microseconds;
    kernel.launch({std::array{memory[0].get(), memory[1].get()}, std::array{memory[2].get()},
                   memory[3].get()});
    backend.download({}, memory[0].get());
    return {backend.planner().plans().begin()->second.engine().name, machine.microseconds - start,
            trial_runs, backend.engines()};
  }

  GpuSettings cached() const { return {.engine_cache = cache / "engines"}; }
};

// In fp32 the settings bar cuDNN's own favourites, which use TF32.
TEST_F(CudaEngines, AreTimedByDefaultAndNeverSlowerThanCudnnsFirst) {
  for (const DType dtype : {DType::bf16, DType::f32}) {
    int wins = 0;
    for (machine.timing_seed = 0; machine.timing_seed < 5; ++machine.timing_seed) {
      const Choice first = choose(untimed(), {}, dtype);
      const Choice timed = choose({}, {}, dtype);
      EXPECT_EQ(first.trial_runs, 1);
      EXPECT_LE(timed.microseconds, first.microseconds);
      wins += timed.microseconds < first.microseconds ? 1 : 0;
    }
    EXPECT_GE(wins, 2) << name_of(dtype);
  }
}

TEST_F(CudaEngines, ARunsRecordComesBeforeTheCacheAndBothBeforeATiming) {
  const Choice recorded = choose({});
  do ++machine.timing_seed;
  while (choose({}).engine == recorded.engine);
  const Choice in_cache = choose(cached());

  ++machine.timing_seed;
  EXPECT_EQ(choose(cached()).engine, in_cache.engine);
  EXPECT_EQ(choose(cached()).trial_runs, 0);
  EXPECT_EQ(choose(cached(), recorded.record).engine, recorded.engine);

  machine.gpus = {{.name = "another H100"}};
  EXPECT_GT(choose(cached(), recorded.record).trial_runs, 0);
}

TEST_F(CudaEngines, AreTimedAgainIfTheKeptOneIsUnknown) {
  EngineChoices record = choose(cached()).record;
  record.begin()->second = "1000 k1=1";
  for (const auto& file : std::filesystem::directory_iterator(cache / "engines"))
    write_atomically(file, "");
  EXPECT_GT(choose(cached(), record).trial_runs, 0);
  EXPECT_EQ(choose(cached()).trial_runs, 0);
}

TEST_F(CudaEngines, TheFirstProcessToProposeOneDecidesForAll) {
  const cuda::EngineCache shared(cache / "engines");
  EXPECT_EQ(shared.propose("a problem", "3 k1=2"), "3 k1=2");
  EXPECT_EQ(shared.propose("a problem", "4"), "3 k1=2");
  EXPECT_EQ(cuda::EngineCache(cache.write("file", "") + "/engines").propose("a problem", "4"), "4");
}

TEST_F(CudaEngines, AFaultInATrialEndsTheSearchAndIsNamed) {
  machine.convolutions_fault = true;
  EXPECT_THAT([&] { choose({}); }, testing::ThrowsMessage<std::runtime_error>(
                                       testing::AllOf(mentions("faulted in a trial", "error 700"),
                                                      testing::Not(mentions("workspace_mb")))));
  EXPECT_EQ(machine.convolutions, 1);
}

}  // namespace
}  // namespace passl::test
