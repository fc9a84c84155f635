// Starts models from files that PyTorch and Paddle saved. tools/oracle writes those files.

#include "backends/backends.h"
#include "core/support/files.h"
#include "core/support/random.h"
#include "tests/checks/steps.h"
#include "tests/support/files.h"
#include "tests/support/patterns.h"
#include "weights/checkpoint.h"
#include "weights/import/starting_weights.h"

namespace passl::test {
namespace {

constexpr const char* kMoco = "{name: moco_v2, hidden_dim: 5, dim: 4, queue_size: 4}";
constexpr const char* kNarrow = "{width: 1, stem: imagenet}";

class Import : public testing::Test {
 protected:
  static std::string saved(const std::string& name) {
    return PASSL_SOURCE_DIR "/tests/fixtures/weights/" + name;
  }

  void load(const std::string& path, StartingWeights::Extent extent = StartingWeights::backbone,
            const std::string& method = kMoco, const std::string& backbone = kNarrow,
            int channels = 3) {
    TrainingSettings settings = settings_from(
        fmt::format("{{method: {}, backbone: {}}}", method, backbone), 8, {4, 2}, Precision::fp64);
    settings.backbone = settings.backbone.with_input(
        {.height = 8, .normalization = {Values(channels, 0), Values(channels, 1)}});
    trainer = std::make_unique<Trainer>(settings, *backend);
    trainer->store().initialize(0);
    StartingWeights(WeightFile(path), extent, trainer->variables()).write_to(trainer->store());
  }

  Values read(const std::string& name) const {
    return trainer->store().read(*trainer->variables().find(name));
  }

  /// Returns the largest difference from the fixtures' values, over the student's variables under
  /// `prefix` and the teacher's copies of them.
  double error(const std::string& prefix) const {
    double worst = -1;
    for (const Variable& variable : trainer->variables().all()) {
      if (!variable.name.starts_with(prefix)) continue;
      worst = std::max(worst, distance(read(variable.name), starting_value(variable)));
      if (trainer->variables().find("teacher." + variable.name) == nullptr) continue;
      worst = std::max(worst, distance(read("teacher." + variable.name), starting_value(variable)));
    }
    return worst < 0 ? INFINITY : worst;
  }

  Scratch scratch;
  std::unique_ptr<Backend> backend = make_reference_backend();
  std::unique_ptr<Trainer> trainer;
};

TEST_F(Import, FindsTheStudentsBackboneInEveryKindOfFile) {
  for (const char* name : {"moco.pth", "old.pth", "module.pth", "classifier.pdparams", "epoch_1.pd",
                           "vissl.pth", "unusual.pth"}) {
    load(saved(name));
    EXPECT_LT(error("backbone."), 1e-7) << name;
    EXPECT_GT(error("projector."), 0.1) << name;
  }
  EXPECT_FALSE(is_there("executed")) << "moco.pth asks for this folder to be made";
  for (const char* name : {"half.safetensors", "unusual.safetensors"}) {
    load(saved(name));
    EXPECT_LT(error("backbone."), 1e-3) << name;
  }
  std::string bare = read_file(saved("unusual.safetensors"));
  const size_t start = bare.find('{', 9);
  const size_t length = bare.find('}') + 1 - start;
  load(scratch.write("bare", bare.replace(start, length, fmt::format("{:<{}}", "null", length))));
  EXPECT_LT(error("backbone."), 1e-3) << "with null for its metadata";
}

TEST_F(Import, AnyOneExtraTensorInsideTheBackboneIsRefused) {
  load(saved("old.pth"));
  const std::vector<TensorToWrite> own = backbone_tensors(trainer->store(), 0);
  const auto attempt = [&](const std::string& prefix, const std::string& extra) {
    std::vector<TensorToWrite> tensors = own;
    tensors.push_back({extra, {DType::f32, {1}}, [] { return std::vector<std::byte>(4); }});
    for (TensorToWrite& tensor : tensors) tensor.name.insert(0, prefix);
    write_safetensors(scratch / "file", tensors, {});
    return refusal([&] {
      StartingWeights(WeightFile(scratch / "file"), StartingWeights::backbone,
                      trainer->variables());
    });
  };
  const std::array prefixes{"", "module.", "backbone.", "module.encoder_q."};
  const std::array endings{"se.fc1.weight", "gamma", "fc.bias", "conv4.weight", "aa.filt"};
  Random random(0);
  for (int trial = 0; trial < 100; ++trial) {
    // Within any layer or block that a real tensor is in.
    const std::string& near = own[random.below(std::ssize(own))].name;
    const size_t dot = near.find('.', random.below(static_cast<int64_t>(near.rfind('.'))));
    const std::string extra = near.substr(0, dot + 1) + endings.at(random.below(endings.size()));
    ASSERT_THAT(attempt(prefixes.at(trial % 4), extra), mentions("1 tensor", extra));
  }
  for (const char* extra : {"conv1.bias", "layer5.0.conv1.weight", "bn2.weight"})
    EXPECT_THAT(attempt("", extra), mentions(extra));
  EXPECT_THAT(attempt("backbone.", "gate.weight"), mentions("gate.weight"));
  for (const char* prefix : prefixes)
    EXPECT_THAT(attempt(prefix, "fc.weight"), mentions("nothing was refused"));
}

TEST_F(Import, LoadsPasslsHeadsAndOurOwnFiles) {
  for (const char* name : {"classifier.pdparams", "nested.pdparams"}) {
    load(saved(name), StartingWeights::whole_model, "{name: supervised, classes: 3}",
         "{width: 1, stem: imagenet, frozen_stages: 4}");
    EXPECT_LT(std::max(error("backbone."), error("classifier.")), 1e-7) << name;
  }
  load(saved("epoch_1.pd"), StartingWeights::whole_model);
  EXPECT_LT(error("projector."), 1e-7);

  trainer->store().write(*trainer->variables().find("teacher.backbone.bn1.bias"), {{7}});
  save_state(scratch / "state", trainer->store(), 5, {});
  save_backbone(scratch / "backbone", trainer->store(), 5, {});
  for (const char* name : {"state", "backbone"}) {
    load(scratch / name);
    EXPECT_LT(error("backbone."), 1e-7) << name;
  }
  load(scratch / "state", StartingWeights::whole_model);
  EXPECT_LT(error("projector."), 1e-7);
  EXPECT_EQ(read("teacher.backbone.bn1.bias"), Values{7});
}

TEST_F(Import, SharesRgbFiltersOutAmongOtherBands) {
  load(saved("old.pth"));
  const Values rgb = read("backbone.conv1.weight");
  load(saved("old.pth"), StartingWeights::backbone, kMoco, kNarrow, 2);
  EXPECT_NEAR(read("backbone.conv1.weight")[3], (rgb[3] + rgb[4] + rgb[5]) / 2, 1e-12);
}

TEST_F(Import, RefusesAnotherArchitectureAndSaysWhichItIs) {
  const auto with = [&](const std::string& backbone) {
    return refusal([&] { load(saved("old.pth"), StartingWeights::backbone, kMoco, backbone); });
  };
  EXPECT_THAT(with("{name: resnet34, width: 1, stem: imagenet}"),
              mentions("no tensor for backbone.layer1.2.conv1.weight",
                       "backbone.name=resnet18 backbone.width=1"));
  EXPECT_THAT(with("{width: 1}"),
              mentions("[1, 3, 7, 7]", "[1, 3, 3, 3]", "backbone.stem=imagenet"));
  EXPECT_THAT(refusal([&] { load(saved("old.pth"), StartingWeights::whole_model); }),
              mentions("projector.0.weight", "--pretrained"));

  Trainer deeper(settings_from("{backbone: {name: resnet34, width: 1, stem: imagenet}}", 8, {4, 2},
                               Precision::fp64),
                 *backend);
  save_backbone(scratch / "deeper", deeper.store(), 0, {});
  EXPECT_THAT(refusal([&] { load(scratch / "deeper"); }),
              mentions("80 tensors", "layer1.2.", "resnet34"));
  EXPECT_THAT(refusal([&] { load(PASSL_SOURCE_DIR "/tests/fixtures/methods.safetensors"); }),
              mentions("holds no ResNet"));
  EXPECT_THAT(refusal([&] { load(scratch.write("page.pth", "<html>")); }),
              mentions("page.pth", ".pdparams"));
}

TEST_F(Import, ADamagedFileLoadsOrIsRefused) {
  load(saved("old.pth"));
  Random random(0);
  for (const char* name : {"moco.pth", "old.pth", "classifier.pdparams", "epoch_1.pd"}) {
    const std::string whole = read_file(saved(name));
    const auto attempt = [&](const std::string& bytes) {
      return refusal([&] {
        StartingWeights(WeightFile(scratch.write("file", bytes)), StartingWeights::backbone,
                        trainer->variables())
            .write_to(trainer->store());
      });
    };
    for (int trial = 0; trial < 40; ++trial) {
      EXPECT_THAT(attempt(whole.substr(0, random.below(std::ssize(whole)))), mentions("file"))
          << name;
      std::string flipped = whole;
      flipped[random.below(std::ssize(whole))] = static_cast<char>(random.below(256));
      EXPECT_NO_THROW(attempt(flipped)) << name;
    }
  }
}

}  // namespace
}  // namespace passl::test
