#include "models/backbones/convnext.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include <fmt/core.h>

#include "core/layer_ops.h"
#include "core/ops.h"
#include "models/layers.h"

namespace passl {
namespace {

using ByStage = std::array<int64_t, kConvNeXtStages>;

constexpr int64_t kConvNeXtKernel = 7;
constexpr int64_t kConvNeXtMlpRatio = 4;
constexpr int64_t kConvNeXtPatch = 4;
constexpr double kConvNeXtLayerScaleStart = 1e-6;
constexpr double kGrnEpsilon = 1e-6;

struct ConvNeXtSize {
  std::string_view suffix;
  int64_t width;  // of the first stage; each later stage doubles it
  ByStage depths;
  bool has_conv_mlp = false;
  bool is_in_v1 = true;
  bool is_in_v2 = true;

  bool exists(bool is_v2) const { return is_v2 ? is_in_v2 : is_in_v1; }
  std::string name(bool is_v2) const {
    return fmt::format("convnext{}_{}", is_v2 ? "v2" : "", suffix);
  }
};

constexpr auto kConvNeXtSizes = std::to_array<ConvNeXtSize>({
    {.suffix = "atto", .width = 40, .depths = {2, 2, 6, 2}, .has_conv_mlp = true},
    {.suffix = "femto", .width = 48, .depths = {2, 2, 6, 2}, .has_conv_mlp = true},
    {.suffix = "pico", .width = 64, .depths = {2, 2, 6, 2}, .has_conv_mlp = true},
    {.suffix = "nano", .width = 80, .depths = {2, 2, 8, 2}, .has_conv_mlp = true},
    {.suffix = "tiny", .width = 96, .depths = {3, 3, 9, 3}},
    {.suffix = "small", .width = 96, .depths = {3, 3, 27, 3}},
    {.suffix = "base", .width = 128, .depths = {3, 3, 27, 3}},
    {.suffix = "large", .width = 192, .depths = {3, 3, 27, 3}},
    {.suffix = "xlarge", .width = 256, .depths = {3, 3, 27, 3}, .is_in_v2 = false},
    {.suffix = "huge", .width = 352, .depths = {3, 3, 27, 3}, .is_in_v1 = false},
});

std::string json_list(const ByStage& values) {
  return fmt::format("[{}, {}, {}, {}]", values[0], values[1], values[2], values[3]);
}

class ConvNeXt final : public Architecture {
 public:
  explicit ConvNeXt(const ConvNeXtConfig& config) : config_(config) {}

  Features forward(const Scope& scope, Blocks& blocks, Tensor images) const override {
    blocks.begin("stem");
    const DropPath drop_path(
        scope, config_.drop_path,
        std::accumulate(config_.depths.begin(), config_.depths.end(), int64_t{0}), 1);
    const Scope stem = scope_of_stage(scope, 0) / "stem";
    Tensor x =
        dense(stem / 0, images, {.outputs = config_.widths.front(), .patch = config_.patch_size});
    x = layer_norm(stem / 1, x, config_.norm_epsilon);
    int64_t block = 0;
    for (int64_t number = 0; number < std::ssize(config_.depths); ++number) {
      const Scope stage = scope_of_stage(scope, number + 1) / "stages" / number;
      for (int64_t index = 0; index < config_.depths.at(number); ++index) {
        blocks.begin(fmt::format("stages.{}.blocks.{}", number, index));
        if (number > 0 && index == 0)
          x = downsample(stage / "downsample", x, config_.widths.at(number));
        x = residual_block(stage / "blocks" / index, x, drop_path(stage, block++));
      }
      blocks.add_stage(x);
    }
    blocks.end();
    return {.map = x,
            .pooled = layer_norm(scope_of_stage(scope, kConvNeXtStages) / "head" / "norm",
                                 average_pool(x), config_.head_norm_epsilon)};
  }

  std::string_view freezing_key() const override { return "frozen_stages"; }

  ImageSizes image_sizes() const override {
    return {.smallest = config_.patch_size << (kConvNeXtStages - 1),
            .multiple = config_.patch_size};
  }

  TimmModel timm_model() const override {
    // Given another patch size, timm also changes the strides of the stages.
    if (config_.patch_size != kConvNeXtPatch)
      return {.obstacle = "timm's ConvNeXts have patches of 4 pixels. ONNX takes any backbone"};
    TimmModel model{.classifier = "head.fc",
                    .first_conv = "stem.0",
                    .architecture = convnext_name(config_),
                    .arguments = {{"depths", json_list(config_.depths)},
                                  {"dims", json_list(config_.widths)},
                                  {"conv_mlp", fmt::format("{}", config_.has_conv_mlp)},
                                  {"use_grn", fmt::format("{}", config_.has_grn)},
                                  {"ls_init_value", config_.has_layer_scale ? "1e-06" : "null"},
                                  {"norm_eps", fmt::format("{}", config_.norm_epsilon)}}};
    if (config_.head_norm_epsilon != config_.norm_epsilon) {
      model.caveat = fmt::format("timm's last norm has an epsilon of {}, and this model's has {}",
                                 config_.norm_epsilon, config_.head_norm_epsilon);
    }
    return model;
  }

  const ConvNeXtConfig& config() const { return config_; }

 private:
  /// The stem counts as stage 0.
  Scope scope_of_stage(const Scope& scope, int64_t stage) const {
    return stage <= config_.frozen_stages ? scope.with_fixed_weights() : scope;
  }

  Tensor downsample(const Scope& scope, Tensor x, int64_t width) const {
    x = layer_norm(scope / 0, x, config_.norm_epsilon);
    return dense(scope / 1, x, {.outputs = width, .patch = 2});
  }

  Tensor residual_block(const Scope& block, Tensor x, Tensor kept) const {
    const int64_t width = x.type().columns();
    const int64_t patch = config_.has_conv_mlp ? 1 : 0;
    const Scope mlp = block / "mlp";
    Tensor y = depthwise_conv2d(block / "conv_dw", x, kConvNeXtKernel);
    y = layer_norm(block / "norm", y, config_.norm_epsilon);
    y = dense(
        mlp / "fc1", y,
        {.outputs = kConvNeXtMlpRatio * width, .patch = patch, .activation = op::Linear::gelu});
    if (config_.has_grn) y = global_response_norm(mlp / "grn", y, kGrnEpsilon);
    const Tensor scale = config_.has_layer_scale
                             ? block.parameter("gamma", VariableKind::norm_scale, {width},
                                               {Init::constant, kConvNeXtLayerScaleStart})
                             : Tensor{};
    return dense(mlp / "fc2", y,
                 {.outputs = width, .patch = patch, .scale = scale, .residual = x, .kept = kept});
  }

  ConvNeXtConfig config_;
};

ByStage read_by_stage(Options& options, std::string_view key, Range range, const ByStage& usual) {
  const std::vector<double> numbers = options.numbers(
      key, kConvNeXtStages, range, {std::vector<double>(usual.begin(), usual.end())});
  ByStage values{};
  for (size_t stage = 0; stage < kConvNeXtStages; ++stage) {
    if (numbers[stage] != std::floor(numbers[stage]))
      options.refuse(key, "it must be a list of whole numbers");
    values.at(stage) = static_cast<int64_t>(numbers[stage]);
  }
  return values;
}

std::shared_ptr<const Architecture> read_convnext(const std::string& name, Options& options,
                                                  const InputFormat& /*input*/) {
  const bool is_v2 = name.starts_with("convnextv2");
  const ConvNeXtSize& size = *std::ranges::find(
      kConvNeXtSizes, name, [=](const ConvNeXtSize& candidate) { return candidate.name(is_v2); });
  const int64_t width = size.width;
  ConvNeXtConfig config{.depths = read_by_stage(options, "depths", {1, 256}, size.depths),
                        .widths = read_by_stage(options, "widths", {1, 1 << 14},
                                                {width, 2 * width, 4 * width, 8 * width}),
                        .patch_size = options.integer("patch_size", {1, 256}, {kConvNeXtPatch}),
                        .has_conv_mlp = options.flag("conv_mlp", {size.has_conv_mlp}),
                        .has_layer_scale = options.flag("layer_scale", {!is_v2}),
                        .has_grn = options.flag("grn", {is_v2}),
                        .norm_epsilon = options.number("norm_epsilon", {0, 1, true}, {1e-6})};
  config.head_norm_epsilon =
      options.number("head_norm_epsilon", {0, 1, true}, {config.norm_epsilon});
  config.drop_path = options.number("drop_path", {0, 0.9}, {0});
  config.frozen_stages = options.integer("frozen_stages", {-1, kConvNeXtStages}, {-1});
  options.unused("stem", "only a ResNet has a choice of stems");
  return std::make_shared<ConvNeXt>(config);
}

}  // namespace

std::string convnext_name(const ConvNeXtConfig& config) {
  // The standard depths differ mainly in the third stage.
  const auto distance = [&](const ConvNeXtSize& size) {
    return std::tuple(!size.exists(config.has_grn), std::abs(size.width - config.widths[0]),
                      std::abs(size.depths[2] - config.depths[2]));
  };
  return std::ranges::min(kConvNeXtSizes, {}, distance).name(config.has_grn);
}

Backbone make_convnext(const ConvNeXtConfig& config, const InputFormat& input) {
  return {convnext_name(config), input, std::make_shared<ConvNeXt>(config)};
}

const ConvNeXtConfig* convnext_config(const Backbone& backbone) {
  const auto* convnext = dynamic_cast<const ConvNeXt*>(&backbone.architecture());
  return convnext != nullptr ? &convnext->config() : nullptr;
}

ArchitectureFamily convnext_family() {
  ArchitectureFamily family{
      .names = {},
      .structural_keys = {"depths", "widths", "patch_size", "conv_mlp", "layer_scale", "grn",
                          "norm_epsilon", "head_norm_epsilon"},
      .read = read_convnext};
  for (const bool is_v2 : {false, true}) {
    for (const ConvNeXtSize& size : kConvNeXtSizes) {
      if (size.exists(is_v2)) family.names.push_back(size.name(is_v2));
    }
  }
  return family;
}

}  // namespace passl
