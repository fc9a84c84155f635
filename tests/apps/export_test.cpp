// Runs passl_export. tests/outside then loads such exports in the programs that they are meant for.

#include "core/support/error.h"
#include "core/support/files.h"
#include "models/backbones/vit.h"
#include "tests/support/commands.h"
#include "weights/export/onnx.h"

namespace passl::test {
namespace {

class Export : public CommandTest {
 protected:
  void train(const std::string& output, const Words& more = {}) const {
    ASSERT_EQ(run(training(output) + Words{"max_steps=1", "report=false"} + more).status, 0);
  }
  Exit export_to(const std::string& output, const Words& more = {},
                 const std::string& from = "run") const {
    return run(Words{"passl_export", "--checkpoint", from, "--output", output} + more);
  }
};

TEST_F(Export, EitherCheckpointGivesTheSameFiles) {
  train("run");
  for (const std::string ending : {"safetensors", "onnx", "pkl", "pdparams"}) {
    ASSERT_EQ(export_to("a." + ending).status, 0);
    ASSERT_EQ(export_to("b." + ending, {}, "run/backbone.safetensors").status, 0);
    EXPECT_TRUE(content("a." + ending) == content("b." + ending)) << ending;
  }
  EXPECT_TRUE(content("a.safetensors") == content("run/backbone.safetensors"));
}

TEST_F(Export, PaddlesFormComesBackWhole) {
  train("run");
  export_to("there.pdparams");
  train("back", {"pretrained=there.pdparams", "max_steps=0", "seed=9"});
  export_to("again.pdparams", {}, "back");
  EXPECT_TRUE(content("again.pdparams") == content("there.pdparams"));
}

TEST_F(Export, TimmGetsAConfigOnlyIfItIsTrueAndHarmsNoOther) {
  train("run", {"backbone.width=64", "backbone.stem=imagenet", "max_steps=0"});
  export_to("out/model.safetensors");
  const std::string config = content("out/config.json");
  EXPECT_THAT(export_to("out/second.safetensors").err, mentions("belongs to another model"));
  EXPECT_EQ(content("out/config.json"), config);
  scratch.write("mine/config.json", "{}");
  export_to("mine/model.safetensors");
  EXPECT_EQ(content("mine/config.json"), "{}");

  train("narrow");
  EXPECT_THAT(export_to("out/model.safetensors", {}, "narrow").err, mentions("no config for timm"));
  EXPECT_FALSE(is_there(scratch / "out/config.json"));
}

TEST_F(Export, RefusesWhatItCannotDoAndNeverOverwritesARun) {
  train("run", {"data.preprocess=[grayscale, center_crop]"});
  const std::string state = content("run/last.safetensors");
  EXPECT_EQ(export_to("run/last.safetensors", {}, "run/backbone.safetensors").status, 2);
  EXPECT_TRUE(content("run/last.safetensors") == state);
  EXPECT_THAT(export_to("a.bin").err, mentions("--format is missing", "detectron2"));
  EXPECT_THAT(export_to("a.pkl", {"--preprocess"}).err, mentions("only for --format onnx"));
  EXPECT_THAT(export_to("a.onnx", {"--preprocess"}).err, mentions("data.preprocess"));
  EXPECT_FALSE(is_there(scratch / "a.onnx"));
}

TEST_F(Export, AnotherImageSizeGoesIntoTheMetadataAndTimmsConfig) {
  train("run", {"backbone.width=64", "backbone.stem=imagenet", "max_steps=0"});
  ASSERT_EQ(export_to("out/model.safetensors", {"--image-size", "72"}).status, 0);
  const SafetensorsFile file(scratch / "out/model.safetensors");
  EXPECT_THAT(file.metadata().at("preprocessing"), testing::ContainsRegex("image_size\": ?72"));
  EXPECT_THAT(content("out/config.json"), testing::ContainsRegex("3, ?72, ?72"));
}

TEST(OnnxExport, RefusesOverTwoGigabytesBeforeReadingAnyWeight) {
  const TensorToWrite huge{.name = "pos_embed", .type = {DType::f32, {600'000'000}}, .bytes = {}};
  EXPECT_THAT([&] { to_onnx(make_vit(), {huge}, {}, {}); },
              testing::ThrowsMessage<InputError>(mentions("2.40 GB", "--format safetensors")));
}

}  // namespace
}  // namespace passl::test
