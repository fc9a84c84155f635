#include "train/trainer.h"

#include <algorithm>
#include <cmath>

#include "backends/backends.h"
#include "core/ops.h"
#include "core/support/files.h"
#include "core/support/random.h"
#include "tests/support/allocations.h"
#include "tests/support/files.h"
#include "tests/support/recipes.h"
#include "train/parallel/outline.h"
#include "train/parallel/server/asynchronous.h"
#include "train/parallel/server/server.h"
#include "weights/checkpoint.h"

namespace passl::test {
namespace {

/// A tiny MoCo on random views.
struct Training {
  explicit Training(const std::string& precision, std::vector<std::string> overrides = {})
      : backend(precision == "fp64" ? make_reference_backend() : make_cpu_backend()) {
    overrides.insert(overrides.begin(),
                     {"precision=" + precision, "backbone.width=2", "batch_size=8",
                      "data.image_size=8", "method.dim=4", "method.queue_size=20"});
    settings = moco_with(overrides).training;
    trainer = std::make_unique<Trainer>(settings, *backend);
    trainer->store().initialize(0);
  }

  Batch batch(int64_t step) const {
    const size_t bytes = settings.backbone.input_type(settings.batch.images).bytes();
    Batch made{{std::vector<uint8_t>(bytes), std::vector<uint8_t>(bytes)}, {}};
    for (int view = 0; view < 2; ++view) Random(step).at(view).fill_bytes(made.views[view]);
    return made;
  }
  StepResult step(int64_t index) const { return trainer->step(index, batch(index)); }

  const Variable& variable(const std::string& name) const {
    return *trainer->variables().find(name);
  }
  std::vector<double> read(const std::string& name) const {
    return trainer->store().read(variable(name));
  }

  template <class Filter>
  std::vector<double> read_all(const Filter& wanted) const {
    std::vector<double> all;
    for (const Variable& v : trainer->variables().all()) {
      if (wanted(v.region)) std::ranges::copy(trainer->store().read(v), std::back_inserter(all));
    }
    return all;
  }

  std::unique_ptr<Backend> backend;
  TrainingSettings settings;
  std::unique_ptr<Trainer> trainer;
};

TEST(Trainer, AFastStepIsCloseToTheReferenceStep) {
  const std::vector<std::string> wide{"backbone.width=16", "data.image_size=16", "method.dim=32"};
  const auto gradient = [](const Training& t) {
    return t.read_all([](Region region) { return region == Region::gradients; });
  };
  const Training exact("fp64", wide);
  const StepResult want = exact.step(0);
  const std::vector<double> want_gradient = gradient(exact);
  struct Bounds {
    const char* precision;
    double loss;
    double gradient;  // ReLUs that flip under rounding make this far looser than the loss
  };
  for (const Bounds bounds : {Bounds{"fp32", 1e-5, 0.02}, Bounds{"bf16", 0.02, 0.6}}) {
    const Training fast(bounds.precision, wide);
    EXPECT_NEAR(fast.step(0).loss, want.loss, bounds.loss) << bounds.precision;
    const std::vector<double> got = gradient(fast);
    double squares = 0;
    for (size_t i = 0; i < got.size(); ++i) squares += std::pow(got[i] - want_gradient[i], 2);
    EXPECT_LT(std::sqrt(squares) / want.gradient_norm, bounds.gradient) << bounds.precision;
  }
}

TEST(Trainer, ReplayAllocatesNothingOfItsOwn) {
  for (const std::string precision : {"fp64", "fp32", "bf16"}) {
    const Training training(precision);
    const Batch batch = training.batch(0);
    training.trainer->step(0, batch);
    // oneDNN builds a small table of arguments inside each call.
    EXPECT_LE(largest_allocation_in([&] { training.trainer->step(1, batch); }),
              precision == "fp64" ? 0 : 512);
  }
  EXPECT_GT(largest_allocation_in([] { const Training training("fp32"); }), 512);
}

TEST(Trainer, AStepThatIsNotFiniteChangesNoState) {
  for (const std::string name :
       {"backbone.layer2.0.conv1.weight", "teacher.backbone.conv1.weight"}) {
    for (const std::string precision : {"fp64", "fp32", "bf16"}) {
      const Training training(precision);
      EXPECT_TRUE(training.step(0).committed);
      training.trainer->store().write(training.variable(name), {{INFINITY}});
      const std::vector<double> before = training.read_all(is_state);
      EXPECT_FALSE(training.step(1).committed) << name << ' ' << precision;
      EXPECT_EQ(distance(training.read_all(is_state), before), 0) << name << ' ' << precision;
    }
  }
}

TEST(Trainer, AnAsynchronousTrainersTeacherAndQueueKeepToTheServersClock) {
  Training training("fp64", {"method.momentum=0.5"});
  ServerPlan plan = server_plan_for(training.settings);
  plan.clients = 2;
  plan.is_asynchronous = plan.broadcasts_updates = true;
  const auto message_queue = make_local_message_queue();
  const auto servers_backend = make_reference_backend();
  ParameterServer server(plan, {0}, *servers_backend, *message_queue);
  server.start();
  ParameterClient own(plan, 0, *message_queue);
  ParameterClient other(plan, 1, *message_queue);
  training.trainer = std::make_unique<Trainer>(training.settings, *training.backend,
                                               ParallelConfig{.server = &own});
  training.trainer->store().initialize(0);

  AsynchronousTrainer asynchronous(*training.trainer);
  constexpr auto kWeights = ServerUpdate::Fetch::weights;
  ASSERT_EQ(asynchronous.contribute(0, training.batch(0), kWeights).size(), 1);
  const std::vector<double> before = training.read("teacher.backbone.conv1.weight");
  const std::vector<std::byte> zeros(plan.model_bytes());
  for (int i = 0; i < 2; ++i) ASSERT_TRUE(other.push(zeros, {}).was_applied);
  ASSERT_EQ(asynchronous.contribute(1, training.batch(1), kWeights).size(), 3);

  EXPECT_EQ(training.read("queue.position").at(0), 4 * 8 % 20);
  std::vector<double> want = training.read("backbone.conv1.weight");
  for (size_t i = 0; i < want.size(); ++i) want[i] += (before[i] - want[i]) / 8;
  EXPECT_LT(distance(training.read("teacher.backbone.conv1.weight"), want), 1e-14);
}

TEST(Trainer, IdenticalBlankImagesStayFinite) {
  const Training training("fp32");
  Batch batch = training.batch(0);
  for (auto& view : batch.views) std::ranges::fill(view, 0);
  for (int64_t step = 0; step < 5; ++step)
    EXPECT_TRUE(training.trainer->step(step, batch).committed);
}

/// Pulls a local view's features towards a full one's, by as much as its box is wide.
class Cropper final : public Method {
 public:
  Tensor loss(Step& step) const override {
    const Tensor full = step.backbone()(step.student(), step.view(0));
    const Tensor local = step.backbone()(step.student(), step.view(kFullViews));
    return sum(row_sums((full - local) * (full - local)) * row_sums(step.crop_boxes(kFullViews)));
  }
};

TEST(Trainer, GivesAMethodItsLocalViewsAndBoxesAndKeepsStatisticsToFullViews) {
  const auto run = [](float edge, uint8_t local_change, int64_t micro_batch_size) {
    Training training("fp64");
    training.settings.method = std::make_shared<Cropper>();
    training.settings.local_views = {1, 4, 6};
    training.trainer = std::make_unique<Trainer>(training.settings, *training.backend,
                                                 ParallelConfig{micro_batch_size});
    training.trainer->store().initialize(0);
    Batch batch = training.batch(0);
    batch.views.emplace_back(batch.views[1].begin(), batch.views[1].begin() + 8 * 4 * 6 * 3)
        .front() ^= local_change;
    const auto boxes = encode(Values(8 * 4, edge), DType::f32);
    batch.views.resize(6, {reinterpret_cast<const uint8_t*>(boxes.data()),
                           reinterpret_cast<const uint8_t*>(boxes.data()) + boxes.size()});
    const double loss = training.trainer->step(0, batch).loss;
    return std::pair(loss, training.read("backbone.bn1.running_mean"));
  };
  const auto [loss, statistics] = run(0.25, 0, 0);
  EXPECT_NEAR(run(0.5, 0, 4).first, 2 * loss, 1e-9);
  EXPECT_NE(run(0.25, 0x80, 0).first, loss);
  EXPECT_EQ(run(0.25, 0x80, 0).second, statistics);
}

TEST(Moco, TheQueueHoldsExactlyTheNewestKeys) {
  const std::vector<std::string> still{"batch_size=48", "optimizer.lr=0"};
  auto with_queue = [&](const char* size) {
    std::vector<std::string> overrides = still;
    overrides.emplace_back(size);
    const Training training("fp32", overrides);
    for (int64_t step = 0; step < 5; ++step) training.step(step);
    return training.read("queue");
  };
  const std::vector<double> every_key = with_queue("method.queue_size=240");
  std::vector<double> ring = with_queue("method.queue_size=100");
  std::ranges::rotate(ring, ring.begin() + 160);  // the oldest is at row 240 mod 100
  EXPECT_EQ(ring, std::vector<double>(every_key.end() - 400, every_key.end()));
}

TEST(Moco, AKeySharesStatisticsWithOtherImagesThanItsQuery) {
  const auto keys = [](bool change_first_image) {
    const Training training("fp64", {"bn_group_size=4"});
    Batch batch = training.batch(0);
    if (change_first_image) batch.views[1][0] ^= 0x80U;
    training.trainer->step(0, batch);
    return training.read("queue");
  };
  const std::vector<double> before = keys(false);
  const std::vector<double> after = keys(true);
  std::vector<size_t> moved;
  for (size_t key = 0; key < 8; ++key) {
    if (before[4 * key] != after[4 * key]) moved.push_back(key);
  }
  EXPECT_THAT(moved, testing::ElementsAre(0, 2, 4, 6));  // its query's group is 0, 1, 2, 3
}

TEST(Moco, VersionOneHasALinearHead) {
  const Training training("fp32", {"method=moco_v1"});
  EXPECT_EQ(training.variable("projector.0.weight").type.shape, (Shape{4, 16}));
  EXPECT_EQ(training.trainer->variables().find("projector.2.weight"), nullptr);
  EXPECT_TRUE(training.step(0).committed);
}

std::vector<double> rates(const std::string& schedule) {
  const Recipe recipe =
      moco_with({"schedule=" + schedule, "optimizer.lr=2", "epochs=5", "batch_size=500"});
  std::vector<double> values(10);
  for (int64_t step = 0; step < 10; ++step) values[step] = recipe.training.rate(step);
  return values;
}

TEST(Schedule, FollowsItsFormula) {
  EXPECT_LT(
      distance(rates("{name: constant, warmup_epochs: 2}"), {0.5, 1, 1.5, 2, 2, 2, 2, 2, 2, 2}),
      1e-12);
  EXPECT_LT(distance(rates("step"), {2, 2, 2, 2, 2, 2, 0.2, 0.2, 0.02, 0.02}), 1e-12);
  EXPECT_LT(distance(rates("{name: step, milestones: [0.5, 4], gamma: 0.5}"),
                     {2, 1, 1, 1, 1, 1, 1, 1, 0.5, 0.5}),
            1e-12);
  const double r = std::sqrt(3.0) / 2;
  EXPECT_LT(distance(rates("{name: cosine, warmup_epochs: 2}"),
                     {0.5, 1, 1.5, 2, 2, 1 + r, 1.5, 1, 0.5, 1 - r}),
            1e-12);
}

TEST(Checkpoint, RestoresEveryBitOfTheState) {
  const Scratch scratch;
  const Training saved("fp32");
  saved.step(0);
  save_state(scratch / "state", saved.trainer->store(), 1, {{"note", "caf\xE9"}});
  const Training restored("fp32");
  const Checkpoint checkpoint(scratch / "state");
  checkpoint.restore(restored.trainer->store());
  EXPECT_EQ(checkpoint.step(), 1);
  EXPECT_EQ(restored.read_all(is_state), saved.read_all(is_state));
  EXPECT_THAT(
      refusal([&] { checkpoint.restore(Training("fp32", {"backbone.width=3"}).trainer->store()); }),
      mentions("backbone.conv1.weight", "[2, 3, 3, 3]"));
  EXPECT_THAT(refusal([&] {
                checkpoint.restore(Training("fp32", {"backbone=resnet34"}).trainer->store());
              }),
              mentions("lacks", "layer1.2"));
}

void write_small_checkpoint(const std::string& path, const std::string& version) {
  write_safetensors(
      path, {{"w", {DType::f32, {2, 2}}, [] { return encode({{1, 2, 3, 4}}, DType::f32); }}},
      {{"content", "passl.backbone"}, {"format_version", version}, {"step", "12"}});
}

TEST(Checkpoint, NoticesEveryFlippedBitAndEveryTruncation) {
  const Scratch scratch;
  write_small_checkpoint(scratch / "whole", "1");
  EXPECT_EQ(Checkpoint(scratch / "whole").step(), 12);
  const std::string whole = read_file(scratch / "whole");
  const auto open = [&](const std::string& content) {
    return refusal([&] { const Checkpoint opened(scratch.write("broken", content)); });
  };
  for (size_t i = 0; i < whole.size(); ++i) {
    ASSERT_THAT(open(whole.substr(0, i)), mentions("broken")) << "cut at " << i;
    for (unsigned bit = 0; bit < 8; ++bit) {
      std::string flipped = whole;
      flipped[i] = static_cast<char>(flipped[i] ^ (1U << bit));
      ASSERT_THAT(open(flipped), mentions("broken")) << "byte " << i << ", bit " << bit;
    }
  }
}

TEST(Checkpoint, FromALaterFormatIsRefusedByVersion) {
  const Scratch scratch;
  write_small_checkpoint(scratch / "future", "4");
  EXPECT_THAT(refusal([&] { const Checkpoint opened(scratch / "future"); }),
              mentions("version 4", "newer"));
}

TEST(Checkpoint, AFailedSaveLeavesTheOldFile) {
  const Scratch scratch;
  write_small_checkpoint(scratch / "state", "1");
  const auto dies = []() -> std::vector<std::byte> { fail("the device is gone"); };
  EXPECT_THROW(write_safetensors(scratch / "state", {{"w", {DType::f32, {2}}, dies}}, {}),
               std::runtime_error);
  EXPECT_EQ(Checkpoint(scratch / "state").step(), 12);
  EXPECT_FALSE(is_there(scratch / "state.partial"));
}

}  // namespace
}  // namespace passl::test
