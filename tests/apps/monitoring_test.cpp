// Tests what a run says of its own progress, and runs that start from weights.

#include <cmath>

#include "core/support/files.h"
#include "eval/features/health.h"
#include "eval/numerics/linear_algebra.h"
#include "tests/support/commands.h"

namespace passl::test {
namespace {

TEST(Health, EigenvaluesAreThoseOfAKnownMatrix) {
  // The matrix is min(i, j), whose inverse is a second difference.
  constexpr int kSize = 40;
  Values matrix;
  Values known;
  for (int i = 0; i < kSize * kSize; ++i) matrix.push_back(1 + std::min(i / kSize, i % kSize));
  for (int k = kSize; k > 0; --k)
    known.push_back(0.5 / (1 - std::cos((2 * k - 1) * M_PI / (2 * kSize + 1))));
  EXPECT_LT(distance(symmetric_eigenvalues(matrix, kSize), known), 1e-9);
}

TEST(Health, CountsDirections) {
  const Health apart = measure_health({{5, 0, 0, 0, 0.1, 0, -2, 0, 0, 0, -1, 0}}, 3);
  EXPECT_NEAR(apart.spread, 1, 1e-12);
  EXPECT_NEAR(apart.effective_rank, 2, 1e-6);
  for (const Values& alike : {Values{1, 2, 2, 4, 3, 6}, Values(6, 0)}) {
    EXPECT_NEAR(measure_health(alike, 2).spread, 0, 1e-7);
    EXPECT_NEAR(measure_health(alike, 2).effective_rank, 1, 1e-6);
  }
}

class Monitoring : public CommandTest {
 protected:
  static Words with(const std::string& method, const std::string& output,
                    const std::string& data = "train") {
    return {"passl_train",
            "-c",
            method,
            "--data",
            data,
            "--output",
            output,
            "--json",
            "-o",
            "backbone.width=4",
            "batch_size=16",
            "checkpoint_every=1000"};
  }
};

TEST_F(Monitoring, ACollapseIsNamedWithinTwoHundredSteps) {
  const Words vicreg{"method={hidden_dim: 32, dim: 16, covariance_weight: 10}",
                     "optimizer={name: sgd, lr: 0.01}", "epochs=66", "schedule.warmup_epochs=0"};
  const Exit healthy = run(with("vicreg", "healthy") + vicreg);
  ASSERT_EQ(healthy.status, 0) << healthy.err;
  EXPECT_THAT(healthy.out, mentions("\"collapsed\":false"));
  EXPECT_THAT(metric("healthy", "embedding_rank"), testing::Each(testing::Gt(2.5)));

  // With nothing to keep them apart, the embeddings meet.
  for (const std::string precision : {"fp32", "bf16"}) {
    const Exit broken =
        run(with("vicreg", precision) + vicreg +
            Words{"method={variance_weight: 0, covariance_weight: 0, head_bias: all}",
                  "precision=" + precision});
    EXPECT_THAT(broken.out, mentions("\"collapsed\":true")) << precision;
    EXPECT_THAT(broken.err, mentions("collapsed", "optimizer.lr", "method.variance_weight"));
    EXPECT_EQ(broken.err.find("collapsed"), broken.err.rfind("collapsed"));
  }
}

TEST_F(Monitoring, HealthAndKnnAreTheSameOnAnyLayout) {
  const Words recipe{"precision=fp64", "backbone.width=2", "bn_group_size=4",
                     "epochs=2",       "log_every=3",      "data.val=val"};
  ASSERT_EQ(run(with("moco", "one") + recipe).status, 0);
  const Exit two = run(with("moco", "two") + recipe + Words{"micro_batch_size=4", "--nproc", "2"});
  ASSERT_EQ(two.status, 0) << two.err;
  EXPECT_THAT(two.err, mentions("validation at step 0", "validation at step 3"));
  for (const char* key :
       {"feature_spread", "effective_rank", "embedding_spread", "embedding_rank", "knn_top1"}) {
    EXPECT_EQ(metric("one", key).size(), 2);
    EXPECT_LT(distance(metric("one", key), metric("two", key)), 1e-4) << key;
  }
}

TEST_F(Monitoring, AFewLabelsSufficeForKnn) {
  const Exit exit =
      run(with("moco", "run", "train/red") + Words{"epochs=2", "data.val=val", "log_every=1"});
  ASSERT_EQ(exit.status, 0) << exit.err;
  EXPECT_THAT(metric("run", "knn_top1"), testing::Each(testing::Gt(80)));
  EXPECT_GT(exit.number("linear_top1"), 80);
}

TEST_F(Monitoring, ADivergenceNamesTheLayer) {
  EXPECT_THAT(run(with("moco", "run") + Words{"optimizer.lr=1e30"}).err,
              mentions("diverged", "the input of", "backbone."));
}

using Supervised = Monitoring;

TEST_F(Supervised, LearnsLabelsAndIsScoredAgainFromItsFile) {
  const Words recipe{"data.val=val", "epochs=20", "optimizer.lr=0.05", "log_every=3"};
  const Exit trained = run(with("supervised", "run") + recipe);
  ASSERT_EQ(trained.status, 0) << trained.err;
  EXPECT_EQ(trained.number("top1"), 100);
  EXPECT_EQ(metric("run", "top1").size(), 20);

  const std::string before = content("run/metrics.jsonl");
  EXPECT_EQ(run(with("supervised", "run") + recipe + Words{"--load", "run", "--evaluate-only"})
                .number("top1"),
            100);
  EXPECT_EQ(run({"passl_train", "--resume", "run", "--evaluate-only", "--json"}).number("top1"),
            100);
  EXPECT_LT(run(with("supervised", "run") + recipe +
                Words{"--pretrained", "run", "--evaluate-only", "-o", "seed=1"})
                .number("top1"),
            100);
  EXPECT_EQ(content("run/metrics.jsonl"), before);
  std::filesystem::rename(scratch / "train/blue", scratch / "train/teal");
  EXPECT_THAT(run(with("supervised", "x") + Words{"--load", "run"}).err, mentions("other classes"));
  std::filesystem::rename(scratch / "train/teal", scratch / "train/blue");
  EXPECT_THAT(run(with("supervised", "x") + recipe + Words{"--evaluate-only"}).err,
              mentions("needs weights"));
  EXPECT_THAT(run(with("supervised", "x", "train/red")).err, mentions("needs labels"));
}

TEST_F(Supervised, FrozenStagesKeepThePretrainedWeightsAndStatistics) {
  ASSERT_EQ(run(with("moco", "start") + Words{"max_steps=3"}).status, 0);
  const Words tuning =
      with("supervised", "tuned") +
      Words{"backbone.frozen_stages=2",   "--resume", "--pretrained",
            "start/backbone.safetensors", "-o",       "continuation.enabled=false"};
  ASSERT_EQ(run(tuning + Words{"max_steps=2"}).status, 0);
  const SafetensorsFile start(scratch / "start/backbone.safetensors");
  std::filesystem::remove_all(scratch / "start");
  ASSERT_EQ(run(tuning + Words{"max_steps=3"}).status, 0);
  const SafetensorsFile tuned(scratch / "tuned/backbone.safetensors");
  for (const std::string& name : start.names()) {
    const bool learns =
        (name.starts_with("layer3") || name.starts_with("layer4")) && !name.ends_with("tracked");
    EXPECT_EQ(start.read(name) != tuned.read(name), learns) << name;
  }

  const Exit wrong =
      run(with("moco", "other") + Words{"backbone.width=8", "--pretrained", "tuned"});
  EXPECT_EQ(wrong.status, 2);
  EXPECT_THAT(wrong.err, mentions("backbone.width=4"));
  EXPECT_THAT(run(with("moco", "other") + Words{"optimizer.groups=[{match: head.*}]"}).err,
              mentions("head.*", "projector.*"));
  EXPECT_FALSE(is_there(scratch / "other"));
}

TEST_F(Monitoring, AFillingQueueIsMarkedAndRaisesNoAlarm) {
  const Exit exit =
      run(training("run") + Words{"method.queue_size=40", "epochs=15", "checkpoint_every=1000"});
  EXPECT_THAT(exit.out, mentions("\"collapsed\":false"));
  EXPECT_THAT(exit.err, mentions("queue is full after step 5"));
}

}  // namespace
}  // namespace passl::test
