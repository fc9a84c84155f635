// Opens small models in the forms that timm and transformers save. tests/outside compares their
// features with those libraries' own.

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "backends/backends.h"
#include "core/support/files.h"
#include "data/dataset.h"
#include "jobs/inference/saved_backbone.h"
#include "jobs/output/console.h"
#include "jobs/training/setup/starting_model.h"
#include "recipe/yaml.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

using NamedShapes = std::map<std::string, Shape>;

/// Returns a one-block ViT with patches of 4 px on a 2x2 grid, as timm names it.
NamedShapes timm_vit_shapes(int64_t width = 4) {
  NamedShapes shapes{{"cls_token", {1, 1, width}}, {"pos_embed", {1, 5, width}}};
  for (const auto& [layer, shape] : NamedShapes{{"patch_embed.proj", {width, 3, 4, 4}},
                                                {"blocks.0.norm1", {width}},
                                                {"blocks.0.attn.qkv", {3 * width, width}},
                                                {"blocks.0.attn.proj", {width, width}},
                                                {"blocks.0.norm2", {width}},
                                                {"blocks.0.mlp.fc1", {6, width}},
                                                {"blocks.0.mlp.fc2", {width, 6}},
                                                {"norm", {width}},
                                                {"head", {7, width}}}) {
    shapes[layer + ".weight"] = shape;
    shapes[layer + ".bias"] = {shape[0]};
  }
  return shapes;
}

/// Returns the same ViT, of width 4, as transformers names it.
NamedShapes transformers_vit_shapes() {
  NamedShapes shapes{{"vit.embeddings.cls_token", {1, 1, 4}},
                     {"vit.embeddings.position_embeddings", {1, 5, 4}}};
  const std::string block = "vit.encoder.layer.0.";
  for (const auto& [layer, shape] :
       NamedShapes{{"vit.embeddings.patch_embeddings.projection", {4, 3, 4, 4}},
                   {block + "layernorm_before", {4}},
                   {block + "attention.attention.query", {4, 4}},
                   {block + "attention.attention.key", {4, 4}},
                   {block + "attention.attention.value", {4, 4}},
                   {block + "attention.output.dense", {4, 4}},
                   {block + "layernorm_after", {4}},
                   {block + "intermediate.dense", {6, 4}},
                   {block + "output.dense", {4, 6}},
                   {"vit.layernorm", {4}},
                   {"vit.pooler.dense", {4, 4}},
                   {"classifier", {7, 4}}}) {
    shapes[layer + ".weight"] = shape;
    shapes[layer + ".bias"] = {shape[0]};
  }
  return shapes;
}

/// Returns values that count up from the length of the tensor's name.
std::vector<double> counting_values(const std::string& name, const Shape& shape) {
  std::vector<double> values(TensorType{DType::f32, shape}.elements());
  std::iota(values.begin(), values.end(), static_cast<double>(name.size()));
  return values;
}

/// One black image with any number of bands.
class OneBandedImage final : public Dataset {
 public:
  explicit OneBandedImage(int bands) : bands_(bands) {}

  int64_t size() const override { return 1; }
  std::string name(int64_t /*index*/) const override { return "scene.tif"; }
  Picture fetch(int64_t /*index*/, const Demand& /*demand*/, Image& buffer) const override {
    buffer.reshape({8, 8}, {.channels = bands_});
    for (int y = 0; y < 8; ++y) std::ranges::fill(buffer.row(y), 0);
    return Picture(buffer.view());
  }
  Labels labels() const override { return {}; }
  uint64_t fingerprint() const override { return 0; }

 private:
  int bands_;
};

class PublicModels : public testing::Test {
 protected:
  std::string save(const std::string& name, const NamedShapes& shapes) const {
    std::vector<TensorToWrite> tensors;
    for (const auto& item : shapes) {
      tensors.push_back({item.first, {DType::f32, item.second}, [item] {
                           return encode(counting_values(item.first, item.second), DType::f32);
                         }});
    }
    write_safetensors(scratch / name, tensors, {});
    return scratch / name;
  }

  /// These two write a model into the scratch folder. Each argument adds JSON members to a file.
  void save_transformers(const std::string& config = "", const std::string& processor = "") const {
    scratch.write("config.json", R"({"model_type": "vit", "hidden_size": 4, "patch_size": 4,
        "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 8)" +
                                     config + "}");
    scratch.write("preprocessor_config.json", R"({"size": 8)" + processor + "}");
    save("model.safetensors", transformers_vit_shapes());
  }
  void save_timm(const std::string& name = "vit_tiny_patch16_224",
                 const std::string& arguments = "") const {
    scratch.write("config.json", fmt::format(R"({{"architecture": "{}",
        "model_args": {{"depth": 1, "num_heads": 2, "img_size": 8{}}},
        "pretrained_cfg": {{"input_size": [3, 8, 8], "crop_pct": 0.9, "interpolation": "bicubic",
                            "mean": [0.1, 0.2, 0.6], "std": [0.5, 0.5, 0.5]}}}})",
                                             name, arguments));
    save("model.safetensors", timm_vit_shapes());
  }

  SavedBackbone open(BackboneRequest request = {}) const {
    if (request.checkpoint.empty()) request.checkpoint = scratch.path();
    return SavedBackbone(request);
  }
  std::string refused(const BackboneRequest& request = {}) const {
    return refusal([&] { open(request); });
  }

  static std::vector<double> loaded(const SavedBackbone& saved, const std::string& name) {
    const Backbone& backbone = saved.card().backbone;
    Trace trace(Precision::fp64);
    const Variable& images =
        trace.variables.declare("images", backbone.input_type(1, DType::f64), Region::exchange);
    backbone(Scope(trace, Role::inference), trace.graph.read(images));
    const std::unique_ptr<Backend> backend = make_reference_backend();
    Store store(*backend, trace.variables);
    saved.load_into(store);
    return store.read(*trace.variables.find("backbone." + name));
  }

  static std::string steps_of(const SavedBackbone& saved) {
    return to_string(saved.card().preprocess_settings);
  }

  Scratch scratch;
};

TEST_F(PublicModels, StackQueryKeyAndValueInThatOrder) {
  save_transformers();
  std::vector<double> expected;
  for (const char* part : {"query", "key", "value"}) {
    const std::vector<double> rows = counting_values(
        fmt::format("vit.encoder.layer.0.attention.attention.{}.weight", part), {4, 4});
    expected.insert(expected.end(), rows.begin(), rows.end());
  }
  EXPECT_EQ(loaded(open(), "blocks.0.attn.qkv.weight"), expected);
  EXPECT_NE(loaded(open().untrained(), "blocks.0.attn.qkv.weight"), expected);
}

TEST_F(PublicModels, AreReadFromShards) {
  save_transformers();
  const std::vector<double> whole = loaded(open(), "blocks.0.attn.qkv.weight");
  std::filesystem::remove(scratch / "model.safetensors");
  std::array<NamedShapes, 2> shards;
  std::string places;
  for (const auto& [name, shape] : transformers_vit_shapes()) {
    const size_t shard = name.find(".key.") != std::string::npos ? 1 : 0;
    shards.at(shard)[name] = shape;
    places += fmt::format(R"({}"{}": "{}")", places.empty() ? "" : ",", name, shard);
  }
  save("0", shards[0]);
  save("1", shards[1]);
  const auto write_index = [&](const std::string& more) {
    scratch.write("model.safetensors.index.json", R"({"weight_map": {)" + places + more + "}}");
  };
  write_index("");
  EXPECT_EQ(loaded(open(), "blocks.0.attn.qkv.weight"), whole);

  write_index(R"(, "lost": "1")");
  EXPECT_THAT(refused(), mentions("weight_map.lost", "no shard has"));
  write_index(R"(, "far": "../1")");
  EXPECT_THAT(refused(), mentions("weight_map.far", "beside its index"));
  write_index("");
  std::filesystem::remove(scratch / "1");
  EXPECT_THAT(refused(), mentions(scratch / "1", "No such file"));
}

TEST_F(PublicModels, AreRefusedByTheValueThatWouldChangeTheirFunction) {
  for (const auto& [config, processor, named] : std::vector<std::array<const char*, 3>>{
           {R"(, "model_type": "swin")", "", R"(model_type is "swin")"},
           {R"(, "hidden_act": "relu")", "", R"(hidden_act is "relu")"},
           {R"(, "patch_size": [4, 2])", "", "patch_size is [4,2]"},
           {R"(, "hidden_size": "4")", "", "hidden_size"},
           {R"(, "pruned_heads": {"0": [1]})", "", "pruned_heads"},
           {R"(, "auto_map": {})", "", "auto_map"},
           {R"(, "num_hidden_layers": 2)", "", "blocks.1."},
           {R"(, "qkv_bias": false)", "", "qkv.bias"},
           {R"(, "model_type": "resnet", "downsample_in_bottleneck": true)", "", "downsample_in"},
           {R"(, "model_type": "convnext")", "", "does not hold the model"},
           {",", "", "not a valid JSON object"},
           {"", R"(, "resample": 1)", "resample is 1"},
           {"", R"(, "do_pad": true)", "do_pad is true"},
           {"", R"(, "rescale_factor": 1)", "rescale_factor"},
           {"", R"(, "size": {"shortest_edge": 8})", "do_center_crop"},
           {"", R"(, "size": {"shortest_edge": 8, "longest_edge": 9})", "longest_edge"},
           {"", R"(, "image_mean": [0.5, 0.5])", "3 channels"},
           {"", R"(, "image_processor_type": "DeiTImageProcessor")", "DeiTImageProcessor"}}) {
    save_transformers(config, processor);
    EXPECT_THAT(refused(), mentions(named)) << config << processor;
  }
  for (const char* name : {"resnet50d", "convnext_tiny_hnf", "vit_base_patch16_siglip_224",
                           "vit_base_patch16_rpn_224", "vit_patch"}) {
    save_timm(name);
    EXPECT_THAT(refused(), mentions("architecture", name));
  }
  save_timm("vit_tiny_patch16_224", R"(, "norm_layer": "rmsnorm")");
  EXPECT_THAT(refused(), mentions("model_args.norm_layer", "rmsnorm"));

  save_timm();
  NamedShapes more = timm_vit_shapes();
  more["blocks.0.attn.q_norm.weight"] = {2};
  save("model.safetensors", more);
  EXPECT_THAT(refused(), mentions("blocks.0.attn.q_norm.weight", "no place"));
  EXPECT_THAT(refused({.checkpoint = "owner/name"}), mentions("hf:owner/name"));
}

TEST_F(PublicModels, KeepTheirCropRatioAtAnotherSize) {
  save_timm();
  EXPECT_THAT(steps_of(open()), mentions("resize, size: 8,", "bicubic"));
  const SavedBackbone larger = open({.image_size = 40});
  EXPECT_THAT(steps_of(larger), mentions("resize, size: 44,"));
  EXPECT_EQ(larger.card().backbone.input().width, 40);
  EXPECT_THAT(to_string(larger.card().with_image_size(20).preprocess_settings),
              mentions("resize, size: 22,"));

  save_transformers("",
                    R"(, "image_processor_type": "BitImageProcessor", "size": 10, "crop_size": 8)");
  EXPECT_THAT(steps_of(open({.image_size = 16})), mentions("resize, size: 20,", "rounding: down"));
  save_transformers("", R"(, "feature_extractor_type": "ConvNextFeatureExtractor", "size": 384)");
  EXPECT_THAT(steps_of(open()), mentions("stretch, size: 384,"));
}

TEST_F(PublicModels, CropAndStretchAsTransformersDoes) {
  // Each pixel of this image, which is 4 high and 7 wide, holds the number of its column.
  Image image;
  image.reshape({4, 7}, {});
  for (int y = 0; y < 4; ++y) {
    for (int i = 0; i < 21; ++i) image.row(y)[i] = static_cast<uint8_t>(i / 3);
  }
  const auto first_and_last = [&] {
    std::vector<uint8_t> view(size_t{4} * 4 * 3);
    open().card().preprocess.apply(image.view(), Random(0), view);
    return std::pair<int, int>(view.front(), view.back());
  };
  // torchvision would round the margin of 1.5 up.
  save_transformers("",
                    R"(, "image_processor_type": "CLIPImageProcessor", "size": 4, "crop_size": 4)");
  EXPECT_EQ(first_and_last(), std::pair(1, 4));
  save_transformers("", R"(, "size": 4)");
  const auto [first, last] = first_and_last();
  EXPECT_LE(first, 1);
  EXPECT_GE(last, 5);
}

TEST_F(PublicModels, ShareTheirFirstLayerAmongBands) {
  save_timm();
  const SavedBackbone banded = open({.channels = 5});
  EXPECT_THAT(banded.card().backbone.input().normalization.mean,
              testing::AllOf(testing::SizeIs(5), testing::Each(testing::DoubleNear(0.3, 1e-12))));
  const std::vector<double> rgb = counting_values("patch_embed.proj.weight", {4, 3, 4, 4});
  std::vector<double> first_pixel = loaded(banded, "patch_embed.proj.weight");
  first_pixel.resize(5);
  EXPECT_THAT(first_pixel, testing::Each(testing::DoubleEq((rgb[0] + rgb[16] + rgb[32]) / 5)));
  EXPECT_EQ(open().fitted_to(OneBandedImage(5)).fingerprint(), banded.fingerprint());
  EXPECT_EQ(open().fitted_to(OneBandedImage(1)).fingerprint(), open().fingerprint());
  EXPECT_EQ(open({.channels = 1}).fingerprint(), open().fingerprint());
}

TEST_F(PublicModels, HaveAFingerprintOfWhatTheyCompute) {
  save_timm();
  const std::string own = open().fingerprint();
  EXPECT_EQ(open({.checkpoint = scratch / "model.safetensors"}).fingerprint(), own);
  EXPECT_NE(open({.image_size = 12}).fingerprint(), own);
  EXPECT_NE(open().untrained().fingerprint(), own);
  std::string bytes = read_file(scratch / "model.safetensors");
  bytes.back() ^= 1;
  scratch.write("model.safetensors", bytes);
  EXPECT_NE(open().fingerprint(), own);
}

TEST_F(PublicModels, InABareFileSayWhatIsAssumedOrAreRefused) {
  NamedShapes moco;
  for (const auto& [name, shape] : timm_vit_shapes(384)) moco["base_encoder." + name] = shape;
  console::take_warnings();
  const SavedBackbone saved = open({.checkpoint = save("moco.safetensors", moco)});
  EXPECT_THAT(console::take_warnings(),
              testing::ElementsAre(mentions("12 heads", "base_encoder.", "0.485")));
  EXPECT_EQ(saved.card().backbone_settings.child("heads")->value, "12");
  EXPECT_EQ(saved.card().backbone.input().height, 8);

  EXPECT_THAT(refused({.checkpoint = save("odd.safetensors", timm_vit_shapes())}),
              mentions("how many heads", "width 4"));
  EXPECT_EQ(open({.checkpoint = PASSL_SOURCE_DIR "/tests/fixtures/weights/moco.pth"})
                .card()
                .backbone.name(),
            "resnet18");
}

TEST_F(PublicModels, StartARunFromAFolderOrABareFile) {
  save_timm();
  EXPECT_EQ(open_starting_model(scratch.path()).settings.find("data.image_size")->value, "8");

  // A bare file brings neither its size nor the heads of an unusual width.
  const std::string bare = scratch / "model.safetensors";
  const auto recipe = [](int width) {
    return parse_yaml(fmt::format("backbone: {{width: {}, heads: 1}}", width), "recipe");
  };
  EXPECT_THAT(refusal([&] { open_starting_model(bare, recipe(8)); }), mentions("how many heads"));
  const Setting settings = open_starting_model(bare, recipe(4)).settings;
  EXPECT_EQ(settings.find("backbone.heads")->value, "1");
  EXPECT_EQ(settings.find("backbone.mlp_width")->value, "6");
  EXPECT_EQ(settings.find("data.image_size"), nullptr);
  const Setting usual =
      open_starting_model(save("usual.safetensors", timm_vit_shapes(192))).settings;
  EXPECT_EQ(usual.find("backbone.heads")->value, "3");
}

}  // namespace
}  // namespace passl::test
