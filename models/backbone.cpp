#include "models/backbone.h"

#include <algorithm>
#include <array>

#include "core/ops.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "models/layers.h"

namespace passl {
namespace {

struct Architecture {
  std::string_view name;
  bool bottleneck;
  std::array<int64_t, 4> blocks;
};

constexpr std::array<Architecture, 5> kArchitectures{{
    {"resnet18", false, {2, 2, 2, 2}},
    {"resnet34", false, {3, 4, 6, 3}},
    {"resnet50", true, {3, 4, 6, 3}},
    {"resnet101", true, {3, 4, 23, 3}},
    {"resnet152", true, {3, 8, 36, 3}},
}};

constexpr int64_t kBottleneckExpansion = 4;

const Architecture& architecture(std::string_view name) {
  const auto* found = std::ranges::find(kArchitectures, name, &Architecture::name);
  require(found != kArchitectures.end(), "there is no backbone named {}", name);
  return *found;
}

/// The stem or a residual block.
struct Block {
  Tensor conv_norm(int index, Tensor x, int64_t filters, int64_t size, int64_t step,
                   const NormOptions& options = {.relu = true}) const {
    x = conv2d(scope / fmt::format("conv{}", index), x, filters, size, step, init);
    return batch_norm(scope / fmt::format("bn{}", index), x, options);
  }

  Tensor shortcut(Tensor x, int64_t filters) const {
    if (stride == 1 && x.type().columns() == filters) return x;
    const Scope downsample = scope / "downsample";
    return batch_norm(downsample / 1, conv2d(downsample / 0, x, filters, 1, stride, init));
  }

  Tensor basic(Tensor x, int64_t width) const {
    const Tensor y = conv_norm(1, x, width, 3, stride);
    return conv_norm(2, y, width, 3, 1, {true, shortcut(x, width), last_scale});
  }

  /// The stride sits on the 3x3 convolution ("ResNet v1.5").
  Tensor bottleneck(Tensor x, int64_t width) const {
    const int64_t filters = width * kBottleneckExpansion;
    Tensor y = conv_norm(1, x, width, 1, 1);
    y = conv_norm(2, y, width, 3, stride);
    return conv_norm(3, y, filters, 1, 1, {true, shortcut(x, filters), last_scale});
  }

  Scope scope;
  ConvInit init;
  int64_t stride = 1;
  double last_scale = 1;
};

}  // namespace

int64_t Backbone::feature_count() const {
  return 8 * width * (architecture(name).bottleneck ? kBottleneckExpansion : 1);
}

int64_t Backbone::final_size() const {
  constexpr std::array kReductions{32, 8, 16};
  return ceil_div<int64_t>(std::max(image_size, image_width),
                           kReductions.at(static_cast<size_t>(stem)));
}

std::vector<std::string> Backbone::block_names() const {
  std::vector<std::string> names{"stem"};
  const Architecture& layout = architecture(name);
  for (size_t stage = 0; stage < layout.blocks.size(); ++stage) {
    for (int64_t i = 0; i < layout.blocks[stage]; ++i)
      names.push_back(fmt::format("layer{}.{}", stage + 1, i));
  }
  return names;
}

TensorType Backbone::input_type(int64_t images, DType master) const {
  return {takes_floats ? master : DType::u8,
          {images, image_size, image_width > 0 ? image_width : image_size,
           std::ssize(normalization.mean)}};
}

Backbone::Features Backbone::features(const Scope& network, Tensor images) const {
  Trace& trace = network.trace();
  const auto scope_of = [&](int64_t stage) {
    return (stage <= frozen_stages ? network.fixed() : network) / kBackboneScope;
  };
  const size_t observed = trace.observations.size();
  trace.graph.enter({0});
  trace.graph.claim(images);
  Tensor x = standardize(images, normalization, trace.activation);
  const Block first{scope_of(0), init};
  x = stem == Stem::small ? first.conv_norm(1, x, width, 3, 1) : first.conv_norm(1, x, width, 7, 2);
  if (stem == Stem::imagenet) x = max_pool(x);

  const Architecture& layout = architecture(name);
  for (int64_t stage = 0; stage < std::ssize(layout.blocks); ++stage) {
    for (int64_t i = 0; i < layout.blocks[stage]; ++i) {
      trace.graph.enter({trace.graph.section().block + 1});
      const Block block{scope_of(stage + 1) / fmt::format("layer{}", stage + 1) / i, init,
                        stage > 0 && i == 0 ? 2 : 1, zero_init_residual ? 0.0 : 1.0};
      x = layout.bottleneck ? block.bottleneck(x, width << stage) : block.basic(x, width << stage);
    }
  }
  if (images.shape() != input_type(images.shape()[0]).shape) trace.observations.resize(observed);
  trace.graph.enter({});
  const Tensor pooled = average_pool(x);
  if (!trace.features && network.role() == Role::student) trace.features = pooled;
  return {x, pooled};
}

Backbone read_backbone(Options options, int64_t image_size, const op::Standardize& normalization) {
  const bool small = image_size <= kSmallImage;
  const Default<std::string> stem{
      small ? "small" : "imagenet",
      fmt::format("images are {} {} px", small ? "at most" : "over", kSmallImage)};
  const std::vector<std::string> stems{"imagenet", "small", "unpooled"};
  return {
      .name = options.choice("name", names_in(kArchitectures), {"resnet18"}),
      .width = options.integer("width", {1, 4096}, {64}),
      .stem = static_cast<Stem>(std::ranges::find(stems, options.choice("stem", stems, stem)) -
                                stems.begin()),
      .zero_init_residual = options.flag("zero_init_residual", {false}),
      .image_size = image_size,
      .normalization = normalization,
      .init = options.pick("init", {"he_fan_out", "he_fan_in", "lecun"}, ConvInit::he_fan_out),
      .frozen_stages = options.integer("frozen_stages", {-1, 4}, {-1}),
  };
}

}  // namespace passl
