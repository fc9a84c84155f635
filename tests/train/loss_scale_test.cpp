#include "train/optimizer/loss_scale.h"

#include "backends/backends.h"
#include "tests/checks/fp16_on_cpu.h"
#include "tests/checks/layouts.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

/// The rule alone, fed by hand.
class LossScaleRule : public testing::Test {
 protected:
  LossScaleRule() {
    store_.initialize(0);
    program_.bind(store_);
  }

  /// Returns the scale after so many steps.
  double after(int steps, double gradient_norm, double loss = 1) {
    store_.write_scalar(loss_, loss);
    store_.write_scalar(norm_, gradient_norm);
    store_.write_scalar(commit_, std::isfinite(loss + gradient_norm) ? 1 : 0);
    for (int step = 0; step < steps; ++step) program_.run();
    return store_.read_scalar(rule_.scale());
  }

 private:
  const Variable& scalar(const char* name) {
    return trace_.variables.declare(name, {DType::f32, {}}, Region::exchange);
  }

  std::unique_ptr<Backend> backend_ = make_cpu_backend();
  Trace trace_{Precision::fp32};
  LossScale rule_{trace_};
  const Variable& loss_ = scalar("loss");
  const Variable& norm_ = scalar("norm");
  const Variable& commit_ = scalar("commit");
  std::unique_ptr<Graph> graph_ = rule_.adaptation(loss_, norm_, commit_);
  Store store_{*backend_, trace_.variables};
  Program program_{*backend_, *graph_};
};

TEST_F(LossScaleRule, RisesAfterQuietStepsAndSettlesBelowAnOverflow) {
  EXPECT_EQ(after(49, 3), 256);
  EXPECT_EQ(after(1, 3), 512);
  EXPECT_EQ(after(1000, 3), 4096);  // the scaled norm is 12,288
  EXPECT_EQ(after(1, 20), 2048);
  EXPECT_EQ(after(100, 20), 1024);
}

TEST_F(LossScaleRule, FallsAfterAnOverflowAndWaitsAgain) {
  after(49, 1);
  EXPECT_EQ(after(1, INFINITY), 16);
  EXPECT_EQ(after(1, NAN), 1);
  EXPECT_EQ(after(49, 1), 1);
  EXPECT_EQ(after(1, 1), 2);
}

TEST_F(LossScaleRule, IgnoresABadBatchAndStaysWithinItsBounds) {
  after(49, 1);
  EXPECT_EQ(after(5, NAN, NAN), 256);
  EXPECT_EQ(after(1, 1), 512);
  EXPECT_EQ(after(2000, 0), 0x1p24);
  EXPECT_EQ(after(100, NAN), 0x1p-10);
}

TEST(LossScale, ChangesNoBitWhereNothingUnderflows) {
  for (const char* method : {"moco_v2", "byol", "dino"}) {  // with SGD, LARS and multi-crop
    TrainingSettings settings = tiny(method, 2, "fp32");
    const Trajectory plain(settings, {});
    settings.scales_loss = true;
    const Trajectory scaled(settings, {});
    EXPECT_EQ(scaled.losses, plain.losses) << method;
    EXPECT_EQ(scaled.gradients, plain.gradients) << method;
  }
}

TEST(LossScale, SavesGradientsThatFp16WouldLose) {
  TrainingSettings settings = settings_from(
      "{method: {name: moco_v2, dim: 8, queue_size: 20, temperature: 1e7}, backbone: {width: 4}}",
      16, {16, 2}, Precision::fp16);
  const auto error_at = [&](double scale) {
    const auto outcome = [&](Precision precision, Backend& backend) {
      settings.precision = precision;
      Trainer trainer(settings, backend);
      trainer.store().initialize(0);
      trainer.store().write_scalar(*trainer.variables().find("loss_scale"), scale);
      return Outcome(trainer, settings, 0);
    };
    return StepErrors(outcome(Precision::fp16, *make_cpu_backend_with_fp16()),
                      outcome(Precision::fp64, *make_reference_backend()))
        .gradient;
  };
  EXPECT_GT(error_at(1), 0.9);
  EXPECT_LT(error_at(0x1p24), 0.2);
}

}  // namespace
}  // namespace passl::test
