// The NCCL path, against the doubles.

#include "jobs/training/job.h"
#include "jobs/training/layout/deployment.h"
#include "jobs/training/setup/engine_record.h"
#include "tests/checks/collectives.h"
#include "tests/checks/layouts.h"
#include "tests/checks/local_ranks.h"
#include "tests/cuda/fixture.h"

namespace passl::test {
namespace {

class CudaRanks : public OnDoubles {
 protected:
  void on_gpus(int ranks, const std::function<void(Backend&, Communicator&)>& body) {
    machine.gpus.resize(ranks);
    EXPECT_TRUE(run_as_threads(ranks, [&](ProcessGroup& process_group) {
      const auto backend = make_cuda_backend(find_gpus().gpus.at(process_group.rank()), untimed());
      body(*backend, *make_nccl_communicator(process_group, *backend));
      return true;
    }));
  }

  /// The second step is captured.
  void expect_right_steps(int ranks, TrainingSettings settings, ParallelConfig parallel_config) {
    settings.backbone = settings.backbone.with_image_size(4);
    on_gpus(ranks, [&](Backend& backend, Communicator& communicator) {
      ParallelConfig own = parallel_config;
      own.communicator = &communicator;
      for (const StepComparison& step : follow_reference(settings, backend, 2, own)) {
        EXPECT_EQ(step.fault(), "");
      }
    });
    EXPECT_GT(machine.graph_launches, 0);
  }
};

TEST_F(CudaRanks, CollectivesGiveTheRightNumbers) {
  for (const int ranks : {1, 2, 3}) {
    on_gpus(ranks, [](Backend& backend, Communicator& communicator) {
      EXPECT_THAT(faulty_collectives(backend, communicator, DType::f32), testing::IsEmpty());
    });
  }
}

TEST_F(CudaRanks, MocoOnThree) { expect_right_steps(3, tiny("moco_v2", 4, "fp32"), {}); }

TEST_F(CudaRanks, SimclrOnTwoWithAccumulationAndSharding) {
  expect_right_steps(2, tiny("simclr", 3, "fp32"),
                     {.micro_batch_size = 9, .shards_optimizer = true});
}

TEST_F(CudaRanks, ByolOnTwoWithOneGroupInBf16) {
  expect_right_steps(2, tiny("byol", 1, "bf16"), {});
}

TEST_F(CudaRanks, MocoOnTwoShardedInFp16) {
  expect_right_steps(2, tiny("moco_v2", 2, "fp16"), {.shards_optimizer = true});
}

TEST_F(CudaRanks, NoRankMakesAContextOnAnotherGpu) {
  machine.gpus.resize(3);
  EXPECT_TRUE(run_as_threads(2, [&](ProcessGroup& process_group) {
    const auto backend =
        make_cuda_backend(find_gpus().gpus.at(1 + process_group.rank()), untimed());
    return faulty_collectives(*backend, *make_nccl_communicator(process_group, *backend),
                              DType::f32)
        .empty();
  }));
  EXPECT_THAT(machine.contexts, testing::ElementsAre(1, 2));
}

TEST_F(CudaRanks, EachResumesWithTheEnginesThatItChoseItself) {
  const Scratch scratch;
  machine.gpus.resize(3);
  const std::vector<EngineChoices> chosen{{{"a", "1"}, {"b", "2"}},
                                          {{"a", "1"}, {"b", "3"}, {"c", "4"}}};
  EXPECT_TRUE(run_as_threads(2, [&](ProcessGroup& process_group) {
    const auto backend = make_cuda_backend(find_gpus().gpus.at(process_group.rank()));
    backend->adopt_engines(chosen[process_group.rank()]);
    const std::string record = gather_engines(*backend, process_group);
    if (process_group.is_rank_zero()) scratch.write("cudnn-engines.json", record);
    return true;
  }));
  for (const int rank : {0, 1, 2}) {
    const auto backend = gpu_backend();
    adopt_saved_engines(scratch / "cudnn-engines.json", rank, *backend);
    EXPECT_EQ(backend->engines(), chosen[rank % 2]) << "a new rank takes the first one's";
  }
}

class CudaPipeline : public CudaRanks {
 protected:
  void expect_right_steps(int ranks, TrainingSettings settings, const Parallelism& parallelism,
                          int64_t micro_batch_size) {
    settings.backbone = settings.backbone.with_image_size(4);
    machine.gpus.resize(ranks);
    EXPECT_TRUE(run_as_threads(ranks, [&](ProcessGroup& process_group) {
      Recipe recipe = recipe_for(settings, parallelism);
      recipe.device = {find_gpus().gpus, untimed()};
      const Deployment deployment(recipe, process_group, Deployment::training);
      ParallelConfig parallel_config = deployment.parallel_configs()[0];
      parallel_config.micro_batch_size = micro_batch_size;
      parallel_config.recompute = Recompute::norms;
      for (const StepComparison& step :
           follow_reference(settings, deployment.backend(), 2, parallel_config))
        EXPECT_EQ(step.fault(), "");
      return true;
    }));
    EXPECT_GT(machine.graph_launches, 0);
  }
};

TEST_F(CudaPipeline, MocoOnThreeStages) {
  expect_right_steps(3, tiny("moco_v2", 4, "fp32"), {.stages = 3}, 7);
}

TEST_F(CudaPipeline, SupervisedOnTwoStagesByTwoReplicasAllForwardsFirst) {
  expect_right_steps(4, tiny("supervised", 3, "fp32"),
                     {.stages = 2, .schedule = StageSchedule::all_forward_then_backward}, 9);
}

TEST_F(CudaPipeline, DinoOnTwoTensorRanksInBf16) {
  expect_right_steps(2, tiny("dino_vit", 1, "bf16"), {.tensor_ranks = 2}, 0);
}

TEST_F(CudaPipeline, BarlowTwinsOnTwoTensorRanks) {
  expect_right_steps(2, tiny("barlow_twins", 2, "fp32"), {.tensor_ranks = 2}, 0);
}

TEST_F(CudaPipeline, DinoOnTwoTensorRanksByTwoStagesByTwoReplicas) {
  expect_right_steps(8, tiny("dino_vit", 4, "fp32"), {.stages = 2, .tensor_ranks = 2}, 7);
}

TEST_F(CudaPipeline, BarlowTwinsOnTwoTensorRanksByTwoStagesByTwoReplicas) {
  expect_right_steps(8, tiny("barlow_twins", 4, "fp32"), {.stages = 2, .tensor_ranks = 2}, 7);
}

TEST_F(CudaRanks, AJobTakesAGpuForEachRankOrIsRefused) {
  const Scratch scratch;
  const TrainRequest request{
      .config = "moco.yaml",
      .overrides = {"backbone.width=2", "batch_size=4", "data.image_size=10", "max_steps=3",
                    "checkpoint_every=2", "parallel.shard_optimizer=true", "cuda.autotune=false"},
      .data = "synthetic:40",
      .output = scratch / "run"};
  EXPECT_TRUE(run_as_threads(2, [&](ProcessGroup& process_group) {
    return testing::Value(refusal([&] { train(request, process_group); }),
                          mentions("would share one GPU"));
  }));
  machine.gpus.resize(2);
  EXPECT_TRUE(run_as_threads(
      2, [&](ProcessGroup& process_group) { return train(request, process_group).steps == 3; }));
}

TEST_F(CudaRanks, AnAsynchronousErrorIsThereForTheWatchdogToSee) {
  struct Watchful : ProcessGroup {
    std::shared_ptr<void> watch(const FailureCheck& given) override {
      check = given;
      return {};
    }
    FailureCheck check;
  } process_group;
  const auto backend = gpu_backend();
  const auto communicator = make_nccl_communicator(process_group, *backend);
  EXPECT_EQ(process_group.check(), "");
  machine.network_is_down = true;
  EXPECT_THAT(process_group.check(), mentions("NCCL has failed", "remote"));
}

}  // namespace
}  // namespace passl::test
