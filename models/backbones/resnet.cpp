#include "models/backbones/resnet.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "core/ops.h"
#include "core/support/error.h"

namespace passl {
namespace {

constexpr int64_t kResNetStages = 4;
constexpr int64_t kBottleneckExpansion = 4;

struct ResNetVariant {
  int64_t depth;
  bool has_bottlenecks;
  std::array<int64_t, kResNetStages> blocks;  // in each stage

  std::string name() const { return fmt::format("resnet{}", depth); }
};

constexpr auto kResNetVariants = std::to_array<ResNetVariant>({
    {.depth = 18, .has_bottlenecks = false, .blocks = {2, 2, 2, 2}},
    {.depth = 34, .has_bottlenecks = false, .blocks = {3, 4, 6, 3}},
    {.depth = 50, .has_bottlenecks = true, .blocks = {3, 4, 6, 3}},
    {.depth = 101, .has_bottlenecks = true, .blocks = {3, 4, 23, 3}},
    {.depth = 152, .has_bottlenecks = true, .blocks = {3, 8, 36, 3}},
});

const ResNetVariant& resnet_variant(int64_t depth) {
  const auto* found = std::ranges::find(kResNetVariants, depth, &ResNetVariant::depth);
  require(found != kResNetVariants.end(), "there is no backbone named resnet{}", depth);
  return *found;
}

class ResNet final : public Architecture {
 public:
  explicit ResNet(const ResNetConfig& config)
      : config_(config), variant_(resnet_variant(config.depth)) {}

  Features forward(const Scope& scope, Blocks& blocks, Tensor images) const override {
    blocks.begin("stem");
    Tensor x = stem(scope_of_stage(scope, 0), images);
    for (int64_t stage = 1; stage <= kResNetStages; ++stage) {
      const Scope layer = scope_of_stage(scope, stage) / fmt::format("layer{}", stage);
      const int64_t width = config_.width << (stage - 1);
      for (int64_t index = 0; index < variant_.blocks.at(stage - 1); ++index) {
        blocks.begin(fmt::format("layer{}.{}", stage, index));
        const int64_t stride = stage > 1 && index == 0 ? 2 : 1;
        x = variant_.has_bottlenecks ? bottleneck(layer / index, x, width, stride)
                                     : basic_block(layer / index, x, width, stride);
      }
      blocks.add_stage(x);
    }
    blocks.end();
    return {.map = x, .pooled = average_pool(x)};
  }

  std::string_view freezing_key() const override { return "frozen_stages"; }

  std::string public_weights() const override {
    return fmt::format("hf:timm/{}.a1_in1k", variant_.name());
  }

  TimmModel timm_model() const override {
    if (config_.is_standard()) return {.classifier = "fc", .first_conv = "conv1"};
    return {.obstacle =
                "timm's ResNets have the imagenet stem and a width of 64. ONNX takes any backbone"};
  }

  const ResNetConfig& config() const { return config_; }

 private:
  /// The stem counts as stage 0.
  Scope scope_of_stage(const Scope& scope, int64_t stage) const {
    return stage <= config_.frozen_stages ? scope.with_fixed_weights() : scope;
  }

  Tensor convolve(const Scope& scope, Tensor x, ConvOptions options) const {
    options.init = config_.init;
    return conv2d(scope, x, options);
  }

  Tensor stem(const Scope& scope, Tensor x) const {
    x = convolve(scope / "conv1", x,
                 config_.stem == ResNetStem::small
                     ? ConvOptions{.filters = config_.width, .size = 3}
                     : ConvOptions{.filters = config_.width, .size = 7, .stride = 2});
    x = batch_norm(scope / "bn1", x, {.relu = true});
    return config_.stem == ResNetStem::imagenet ? max_pool(x) : x;
  }

  // Both kinds of block trace their shortcut just before their last convolution. That fixes the
  // order of the variables and of the operations, on which stored runs depend.

  Tensor basic_block(const Scope& block, Tensor x, int64_t width, int64_t stride) const {
    Tensor y = convolve(block / "conv1", x, {.filters = width, .size = 3, .stride = stride});
    y = batch_norm(block / "bn1", y, {.relu = true});
    const Tensor residual = shortcut(block, x, width, stride);
    y = convolve(block / "conv2", y, {.filters = width, .size = 3});
    return batch_norm(block / "bn2", y, last_norm(residual));
  }

  /// The stride sits on the 3x3 convolution, as in "ResNet v1.5".
  Tensor bottleneck(const Scope& block, Tensor x, int64_t width, int64_t stride) const {
    const int64_t filters = width * kBottleneckExpansion;
    Tensor y = convolve(block / "conv1", x, {.filters = width, .size = 1});
    y = batch_norm(block / "bn1", y, {.relu = true});
    y = convolve(block / "conv2", y, {.filters = width, .size = 3, .stride = stride});
    y = batch_norm(block / "bn2", y, {.relu = true});
    const Tensor residual = shortcut(block, x, filters, stride);
    y = convolve(block / "conv3", y, {.filters = filters, .size = 1});
    return batch_norm(block / "bn3", y, last_norm(residual));
  }

  /// Returns the block's input, projected if the block changes its shape.
  Tensor shortcut(const Scope& block, Tensor x, int64_t filters, int64_t stride) const {
    if (stride == 1 && x.type().columns() == filters) return x;
    const Scope downsample = block / "downsample";
    x = convolve(downsample / 0, x, {.filters = filters, .size = 1, .stride = stride});
    return batch_norm(downsample / 1, x);
  }

  NormOptions last_norm(Tensor residual) const {
    return {.relu = true,
            .residual = residual,
            .initial_scale = config_.zero_init_residual ? 0.0 : 1.0};
  }

  ResNetConfig config_;
  ResNetVariant variant_;
};

ResNetStem read_stem(Options& options, const InputFormat& input) {
  const std::vector<std::string> names{"imagenet", "small", "unpooled"};  // in the enum's order
  const std::string name = options.choice(
      "stem", names,
      {input.is_small() ? "small" : "imagenet",
       fmt::format("images are {} {} px", input.is_small() ? "at most" : "over", kSmallImage)});
  return static_cast<ResNetStem>(std::ranges::find(names, name) - names.begin());
}

std::shared_ptr<const Architecture> read_resnet(const std::string& name, Options& options,
                                                const InputFormat& input) {
  return std::make_shared<ResNet>(ResNetConfig{
      .depth = std::ranges::find(kResNetVariants, name, &ResNetVariant::name)->depth,
      .width = options.integer("width", {1, 4096}, {64}),
      .stem = read_stem(options, input),
      .zero_init_residual = options.flag("zero_init_residual", {false}),
      .init = options.pick("init", {"he_fan_out", "he_fan_in", "lecun"}, ConvInit::he_fan_out),
      .frozen_stages = options.integer("frozen_stages", {-1, kResNetStages}, {-1}),
  });
}

}  // namespace

Backbone make_resnet(const ResNetConfig& config, const InputFormat& input) {
  return {resnet_variant(config.depth).name(), input, std::make_shared<ResNet>(config)};
}

const ResNetConfig* resnet_config(const Backbone& backbone) {
  const auto* resnet = dynamic_cast<const ResNet*>(&backbone.architecture());
  return resnet != nullptr ? &resnet->config() : nullptr;
}

ArchitectureFamily resnet_family() {
  ArchitectureFamily family{.names = {}, .structural_keys = {"width", "stem"}, .read = read_resnet};
  for (const ResNetVariant& variant : kResNetVariants) family.names.push_back(variant.name());
  return family;
}

}  // namespace passl
