// The model card's JSON form, and the migration of earlier checkpoints' metadata.

#include "jobs/inference/model_metadata.h"
#include "models/backbones/resnet.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

ModelCardJson deep_card() {
  return {.architecture = R"({"name":"resnet34","width":2,"stem":"unpooled"})",
          .preprocessing = R"({"channels":1,"image_size":[12,16],"mean":[0.25],"std":[0.5],)"
                           R"("preprocess":["center_crop"],"depth":"float","range":[0,4095],)"
                           R"("float_range":[-1,1],"alpha":"drop","reduce_to":20})"};
}

TEST(SavedModelCard, ComesBackFromItsJson) {
  const ModelCard card = model_card_from_json(deep_card(), "file");
  EXPECT_EQ(card.backbone.name(), "resnet34");
  EXPECT_EQ(resnet_config(card.backbone)->stem, ResNetStem::unpooled);
  EXPECT_EQ(card.backbone.input_type(1), (TensorType{DType::f32, {1, 12, 16, 1}}));
  EXPECT_EQ(card.decoding.reduce_to, 20);

  const ModelCardJson json = to_json(card);
  EXPECT_THAT(json.preprocessing, mentions(R"("image_size":[12,16])", R"("range":[0,4095])",
                                           R"("float_range":[-1,1])", R"("alpha":"drop")"));
  const ModelCardJson again = to_json(model_card_from_json(json, "file"));
  EXPECT_EQ(again.architecture, json.architecture);
  EXPECT_EQ(again.preprocessing, json.preprocessing);
}

TEST(SavedModelCard, ANewRangeReplacesBothSavedOnes) {
  ModelCard card = model_card_from_json(deep_card(), "file");
  card.set_range(parse_range("-100,300"));
  EXPECT_THAT(to_json(card).preprocessing, mentions(R"("range":[-100,300])"));
  EXPECT_FALSE(card.preprocess.pixels().float_range.has_value());
  EXPECT_THAT(refusal([] { parse_range("3,1"); }), mentions("--range", "low the smaller"));
}

TEST(SavedModelCard, IsRefusedByNameIfItIsIncompleteOrNotJson) {
  const auto with = [](const std::string& preprocessing) {
    return refusal([&] {
      model_card_from_json({.architecture = "{}", .preprocessing = preprocessing},
                           "some.safetensors");
    });
  };
  EXPECT_THAT(with(R"({"image_size":8})"), mentions("some.safetensors", "data.mean"));
  EXPECT_THAT(with("{"), mentions("some.safetensors", "damaged"));
  EXPECT_THAT(with(R"({"mean":)" + std::string(100'000, '[') + std::string(100'000, ']') + "}"),
              mentions("some.safetensors", "damaged"));
}

TEST(SavedModelCard, EarlierFormatsKeepTheFirstImageReader) {
  for (const std::string run : {"stored", "stored_defaults"}) {
    const Checkpoint checkpoint(PASSL_SOURCE_DIR "/tests/fixtures/" + run + "/last.safetensors");
    EXPECT_EQ(model_card(checkpoint).preprocess.pixels().reader_version, 1) << run;
    EXPECT_TRUE(range_misfits(checkpoint)) << run;
  }
}

}  // namespace
}  // namespace passl::test
