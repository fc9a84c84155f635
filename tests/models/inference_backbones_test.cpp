// The Vision Transformers and ConvNeXts, against numbers from timm 1.0 and PyTorch.

#include <cmath>

#include "backends/backends.h"
#include "core/runtime/program.h"
#include "models/backbones/convnext.h"
#include "models/backbones/vit.h"
#include "recipe/yaml.h"
#include "tests/support/files.h"
#include "tests/support/recipes.h"

namespace passl::test {
namespace {

/// Builds a backbone from the keys of its section, for floats that it does not normalise.
Backbone backbone_with(const std::string& keys, int64_t height = 224, int64_t width = 224,
                       size_t channels = 3) {
  const Setting given = parse_yaml("{" + keys + "}", "keys");
  Resolution resolution;
  Backbone backbone = read_backbone(Options(given, resolution),
                                    {.height = height,
                                     .width = width,
                                     .normalization = {.mean = std::vector(channels, 0.0),
                                                       .deviation = std::vector(channels, 1.0)},
                                     .takes_floats = true});
  reject_unknown_keys(given, resolution.settings);
  return backbone;
}

/// Irregular values that a few words of Python can make too.
std::vector<double> irregular_wave(int64_t count, size_t phase) {
  std::vector<double> values(count);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = 0.5 * std::sin(static_cast<double>(i * i % 1009 + phase));
  return values;
}

/// A backbone that is traced for inference on two images.
struct TracedForInference : Trace {
  explicit TracedForInference(const Backbone& backbone)
      : Trace(Precision::fp64),
        images(&variables.declare("images", backbone.input_type(2, master), Region::exchange)),
        result(backbone.features(Scope(*this, Role::inference), graph.read(*images))) {}

  Shape shape_of(const std::string& name) const {
    const Variable* variable = variables.find("backbone." + name);
    return variable != nullptr ? variable->type.shape : Shape{};
  }

  /// Returns the values of `wanted`. The images are the wave of phase 0, and each weight is the one
  /// whose phase is the length of its name. `table`, if given, replaces pos_embed.
  std::vector<double> compute(Tensor wanted, const std::vector<float>& table = {}) {
    const Variable& output = variables.declare("output", wanted.type(), Region::exchange);
    graph.emit(output, wanted);
    const auto backend = make_reference_backend();
    Store store(*backend, variables);
    store.write(*images, irregular_wave(images->type.elements(), 0));
    for (const Variable* weight : variables.in(Region::parameters))
      store.write(*weight, irregular_wave(weight->type.elements(), weight->name.size()));
    if (!table.empty())
      store.write(*variables.find("backbone.pos_embed"),
                  std::vector<double>(table.begin(), table.end()));
    Program program(*backend, graph);
    program.bind(store);
    program.run();
    return store.read(output);
  }

  const Variable* images;
  Features result;
};

std::string tiny_vit_with(const std::string& keys) {
  return "name: vit_tiny, width: 16, depth: 2, heads: 2, patch_size: 4, " + keys;
}

auto all_within(double tolerance, const std::vector<double>& expected) {
  return testing::Pointwise(testing::DoubleNear(tolerance), expected);
}

TEST(PositionResize, HasTheWeightsOfPyTorchsInterpolate) {
  using enum PositionResize;
  EXPECT_THAT(resize_weights(4, 2, antialiased),
              all_within(1e-8, {0.45867769, 0.45867769, 0.11983471, -0.03719008, -0.03719008,
                                0.11983471, 0.45867769, 0.45867769}));
  EXPECT_THAT(resize_weights(2, 3, antialiased),
              all_within(1e-8, {1.06578947, -0.06578947, 0.5, 0.5, -0.06578947, 1.06578947}));
  EXPECT_THAT(resize_weights(4, 2, bicubic),
              all_within(1e-8, {0.5, 0.59375, -0.09375, 0, 0, -0.09375, 0.59375, 0.5}));
  EXPECT_THAT(resize_weights(2, 3, bicubic),
              all_within(1e-8, {1.08680556, -0.08680556, 0.5, 0.5, -0.08680556, 1.08680556}));
  EXPECT_THAT(resize_weights(4, 2, offset),
              all_within(1e-8, {0.55351744, 0.53053463, -0.08405207, 0, 0, -0.11069606, 0.76995262,
                                0.34074344}));
}

TEST(InferenceBackbones, HaveTimmsParameterCounts) {
  // These are for num_classes=0.
  const std::vector<std::pair<std::string, int64_t>> counts{
      {"vit_tiny", 5'524'416},
      {"vit_small", 21'665'664},
      {"vit_base", 85'798'656},
      {"vit_large", 303'301'632},
      {"vit_huge, patch_size: 14", 630'764'800},
      {"vit_small, patch_size: 14, position_grid: 37, registers: 4, prefix_positions: false, "
       "layer_scale: true",
       22'057'344},
      {"vit_small, positions: rotary, registers: 4, layer_scale: true", 21'596'160},
      {"vit_base, patch_size: 32, pre_norm: true, patch_bias: false", 87'456'000},
      {"convnext_atto", 3'374'520},
      {"convnext_femto", 4'832'784},
      {"convnext_pico", 8'532'672},
      {"convnext_nano", 14'952'560},
      {"convnext_tiny", 27'820'128},
      {"convnext_small", 49'454'688},
      {"convnext_base", 87'566'464},
      {"convnext_large", 196'230'336},
      {"convnext_xlarge", 348'147'968},
      {"convnextv2_atto", 3'387'400},
      {"convnextv2_huge", 657'472'640}};
  for (const auto& [keys, published] : counts) {
    const Backbone backbone = backbone_with("name: " + keys);
    const TracedForInference traced(backbone);
    int64_t count = 0;
    for (const Variable* weight : traced.variables.in(Region::parameters))
      count += weight->type.elements();
    EXPECT_EQ(count, published) << keys;
    const ConvNeXtConfig* convnext = convnext_config(backbone);
    EXPECT_EQ(convnext != nullptr ? convnext_name(*convnext) : vit_name(backbone.feature_count()),
              backbone.name());
  }
}

// timm was given these weights by name, so the test also holds the lengths of the names.
TEST(InferenceBackbones, GiveTimmsFeatures) {
  struct Case {
    std::string keys;
    Shape image;                // height, width and channels
    std::vector<double> first;  // the first features of the second image
  };
  const std::string stages = ", depths: [1, 1, 2, 1], widths: [4, 6, 8, 12]";
  const std::vector<Case> cases{
      {tiny_vit_with("pool: token"), {12, 12, 3}, {-0.193947, -0.356749, 0.294592, -0.103293}},
      {tiny_vit_with("position_grid: [3, 4], registers: 2, layer_scale: true"),
       {20, 8, 5},
       {-0.607267, -0.005303, 0.006334, 0.280929}},
      {tiny_vit_with("position_grid: 3, registers: 2, prefix_positions: false, layer_scale: true, "
                     "activation: swiglu, mlp_width: 21"),
       {8, 20, 3},
       {-0.483857, 0.189546, -0.282929, 0.086939}},
      {tiny_vit_with("position_grid: 3, pre_norm: true, patch_bias: false, activation: quick_gelu, "
                     "norm_epsilon: 1e-5"),
       {8, 20, 3},
       {-0.313097, -0.3209, 0.391644, -0.123183}},
      {tiny_vit_with("position_grid: 3, pool: mean, fc_norm: true"),
       {8, 20, 3},
       {0.30956, 0.423436, -0.41978, -0.026825}},
      {tiny_vit_with("position_grid: 3, pool: mean, class_token: false, qkv_bias: false, "
                     "activation: tanh_gelu, norm_epsilon: 1e-5, mlp_width: 23"),
       {8, 20, 1},
       {-0.666266, 0.336957, -0.526904, 0.572869}},
      {tiny_vit_with("positions: rotary, registers: 2, layer_scale: true, norm_epsilon: 1e-5"),
       {8, 20, 3},
       {-0.272372, 0.125169, -0.198018, 0.202533}},
      {"name: convnext_atto" + stages, {32, 70, 3}, {-0.33487, -0.060193, 0.107987, 0.402953}},
      {"name: convnextv2_tiny" + stages, {32, 70, 3}, {-0.366343, -0.091008, -0.081075, 0.461894}}};
  for (const auto& [keys, image, first] : cases) {
    const Backbone backbone = backbone_with(keys, image[0], image[1], image[2]);
    TracedForInference traced(backbone);
    const std::vector<double> features = traced.compute(traced.result.pooled);
    const auto second = features.begin() + backbone.feature_count();
    EXPECT_THAT(std::vector(second, second + std::ssize(first)), all_within(2e-6, first)) << keys;
  }
}

TEST(InferenceBackbones, HaveTimmsNamesAndShapes) {
  const TracedForInference learned(backbone_with(
      "name: vit_small, patch_size: 14, position_grid: 37, layer_scale: true", 100, 224, 1));
  EXPECT_EQ(learned.result.map.shape(), (Shape{2, 7, 16, 384}));
  EXPECT_EQ(learned.shape_of("patch_embed.proj.weight"), (Shape{384, 14, 14, 1}));
  EXPECT_EQ(learned.shape_of("cls_token"), (Shape{1, 1, 384}));
  EXPECT_EQ(learned.shape_of("pos_embed"), (Shape{1, 1370, 384}));
  EXPECT_EQ(learned.shape_of("blocks.11.attn.qkv.weight"), (Shape{1152, 384}));
  EXPECT_EQ(learned.shape_of("blocks.11.ls2.gamma"), (Shape{384}));

  const TracedForInference rotary(
      backbone_with("name: vit_tiny, positions: rotary, registers: 4, layer_scale: true"));
  EXPECT_EQ(rotary.shape_of("reg_token"), (Shape{1, 4, 192}));
  EXPECT_EQ(rotary.shape_of("blocks.0.gamma_1"), (Shape{192}));
  EXPECT_EQ(rotary.shape_of("blocks.0.attn.v_bias"), (Shape{192}));

  const TracedForInference atto(backbone_with("name: convnext_atto", 100, 224));
  EXPECT_EQ(atto.result.map.shape(), (Shape{2, 3, 7, 320}));
  EXPECT_EQ(atto.shape_of("stages.1.downsample.1.weight"), (Shape{80, 2, 2, 40}));
  EXPECT_EQ(atto.shape_of("stages.2.blocks.5.conv_dw.weight"), (Shape{160, 7, 7, 1}));
  EXPECT_EQ(atto.shape_of("stages.0.blocks.0.mlp.fc1.weight"), (Shape{160, 1, 1, 40}));
  const TracedForInference tiny(backbone_with("name: convnextv2_tiny"));
  EXPECT_EQ(tiny.shape_of("stages.0.blocks.0.mlp.fc1.weight"), (Shape{384, 96}));
  EXPECT_EQ(tiny.shape_of("stages.0.blocks.0.mlp.grn.bias"), (Shape{384}));
}

TEST(InferenceBackbones, AResizedTableOfPositionsGivesTheSameMap) {
  for (const std::string rule : {"antialiased", "bicubic", "offset"}) {
    const std::string keys = tiny_vit_with("registers: 1, position_resize: " + rule);
    const Backbone original = backbone_with(keys + ", position_grid: [3, 4]", 9, 22);
    const std::vector<double> wave = irregular_wave(int64_t{2 + 3 * 4} * 16, 0);
    const std::vector<float> table(wave.begin(), wave.end());
    TracedForInference resizing(original);
    TracedForInference resized(backbone_with(keys, 9, 22));
    EXPECT_THAT(
        resized.compute(resized.result.map,
                        resized_position_table(*vit_config(original), original.input(), table)),
        all_within(1e-5, resizing.compute(resizing.result.map, table)))
        << rule;
  }
}

TEST(InferenceBackbones, SayWhereTimmCannotFollow) {
  const auto timm = [](const std::string& keys) {
    return backbone_with(keys).architecture().timm_model();
  };
  const TimmModel plain = timm("name: vit_small");
  EXPECT_EQ(plain.architecture, "vit_small_patch16_224");
  EXPECT_EQ(plain.obstacle + plain.caveat, "");
  EXPECT_THAT(timm("name: vit_tiny, norm_epsilon: 1e-12").caveat, mentions("1e-12"));
  EXPECT_THAT(timm("name: vit_tiny, norm_epsilon: 0.001").obstacle, mentions("0.001"));
  EXPECT_THAT(timm("name: vit_tiny, pre_norm: true").obstacle, mentions("patch_bias"));
  EXPECT_THAT(timm("name: convnext_atto, head_norm_epsilon: 1e-12").caveat, mentions("1e-12"));
  EXPECT_THAT(timm("name: convnext_atto, patch_size: 2").obstacle, mentions("4 pixels"));
}

TEST(InferenceBackbones, RefuseKeysAndSizesThatCannotWork) {
  const auto refused = [](const std::string& keys, int64_t height = 224) {
    return refusal([&] { backbone_with(keys, height); });
  };
  EXPECT_THAT(refused("name: vit_tiny, heads: 5"), mentions("heads", "192"));
  EXPECT_THAT(refused("name: vit_tiny, heads: 32, positions: rotary"), mentions("multiple of 4"));
  EXPECT_THAT(refused("name: vit_tiny, class_token: false"), mentions("pool", "mean"));
  EXPECT_THAT(refused("name: vit_tiny, position_grid: 2.5"), mentions("position_grid", "whole"));
  EXPECT_THAT(refused("name: convnext_atto, depths: [1, 1, 1]"), mentions("depths", "4 numbers"));
  EXPECT_THAT(refused("name: vit_tiny, patch_size: 16", 15), mentions("15 x 224", "at least 16"));
  EXPECT_THAT(refused("name: convnext_atto", 31), mentions("31 x 224", "at least 32"));
  EXPECT_EQ(backbone_with("name: convnext_atto", 32, 32).final_size(), 1);
}

}  // namespace
}  // namespace passl::test
