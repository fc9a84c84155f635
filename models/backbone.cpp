#include "models/backbone.h"

#include <algorithm>
#include <utility>

#include "core/operations/standardize.h"
#include "core/ops.h"
#include "core/support/error.h"

namespace passl {

Backbone::Backbone(std::string name, InputFormat input,
                   std::shared_ptr<const Architecture> architecture)
    : name_(std::move(name)),
      input_(std::move(input)),
      architecture_(std::move(architecture)),
      summary_(summarize()) {}

Backbone Backbone::with_input(InputFormat input) const {
  return {name_, std::move(input), architecture_};
}

Backbone Backbone::with_image_size(int64_t side) const {
  InputFormat input = input_;
  input.height = side;
  input.width = side;
  return with_input(std::move(input));
}

Backbone Backbone::with_fixed_statistics() const {
  Backbone same = *this;
  same.has_fixed_statistics_ = true;
  return same;
}

TensorType Backbone::input_type(int64_t images, DType master) const {
  return {input_.takes_floats ? master : DType::u8,
          {images, input_.height, input_.width, input_.channels()}};
}

std::pair<Scope, Tensor> Backbone::begin(const Scope& network, Tensor images) const {
  require(architecture_ != nullptr, "the backbone has no architecture");
  Trace& trace = network.trace();
  // Whatever prepared the images, such as MoCo's regrouping, runs with the first block.
  trace.graph.enter({.block = 0});
  trace.graph.claim(images);
  const auto& [mean, deviation] = input_.normalization;
  const Tensor normalized =
      standardize(images, {.mean = mean, .deviation = deviation}, trace.activation);
  return {(has_fixed_statistics_ ? network.with_fixed_statistics() : network) / kBackboneScope,
          normalized};
}

Features Backbone::forward(const Scope& network, Blocks& blocks, Tensor images) const {
  const auto [scope, normalized] = begin(network, images);
  const Features result = architecture_->forward(scope, blocks, normalized);
  blocks.end();
  return result;
}

Features Backbone::features(const Scope& network, Tensor images) const {
  Trace& trace = network.trace();
  const size_t earlier_observations = trace.observations.size();
  Blocks blocks(trace.graph, /*is_undivided=*/false, images.id);
  const Features result = forward(network, blocks, images);
  const bool is_full_size = images.shape() == input_type(images.shape()[0]).shape;
  if (!is_full_size) trace.observations.resize(earlier_observations);
  if (!trace.features && network.role() == Role::student) {
    trace.features = result.pooled;
    trace.featured_images = images;
  }
  return result;
}

TokenFeatures Backbone::masked_features(const Scope& network, Tensor images,
                                        const PatchMask& mask) const {
  Trace& trace = network.trace();
  Blocks blocks(trace.graph, /*is_undivided=*/false, images.id);
  const auto [scope, normalized] = begin(network, images);
  const TokenFeatures result = architecture_->forward_masked(scope, blocks, normalized, mask);
  if (!trace.features && network.role() == Role::student) trace.features = result.pooled;
  return result;
}

std::pair<Tensor, std::vector<Tensor>> Backbone::features_and_stages(const Scope& network,
                                                                     Tensor images) const {
  Blocks blocks(network.trace().graph);
  const Tensor pooled = forward(network, blocks, images).pooled;
  return {pooled, blocks.stages()};
}

Features Backbone::undivided_features(const Scope& network, Tensor images) const {
  Graph& graph = network.trace().graph;
  Blocks blocks(graph, /*is_undivided=*/true);
  const Features result = forward(network, blocks, images);
  graph.enter({});
  return result;
}

Backbone::Summary Backbone::summarize() const {
  constexpr int64_t kImages = 2;  // the fewest that batch-norm can measure
  require(architecture_ != nullptr, "the backbone has no architecture");
  const int64_t smallest = architecture_->image_sizes().smallest;
  if (std::min(input_.height, input_.width) < smallest) {
    reject("images of {} x {} pixels are too small for this {}. Use an image size of at least {}.",
           input_.height, input_.width, name_, smallest);
  }
  Trace trace(Precision::fp32);
  const Variable& images = trace.variables.declare("images", input_type(kImages), Region::exchange);
  Blocks blocks(trace.graph);
  const Features result = forward(Scope(trace, Role::student), blocks, trace.graph.read(images));
  require(!blocks.names().empty(), "the backbone {} begins no block", name_);

  const Shape map = result.map.shape();
  Summary summary{.block_names = blocks.names(),
                  .feature_count = result.pooled.type().columns(),
                  .final_size = std::max(map.at(1), map.at(2))};
  for (const Node& node : trace.graph.nodes()) {
    if (node.section.block == 0)
      summary.activation_size = node.outputs.front().type().elements() / kImages;
  }
  const int last_block = static_cast<int>(blocks.names().size()) - 1;
  for (const auto& [weight, block] : trace.blocks_of_parameters)
    summary.blocks_of_weights[weight] = std::min(block, last_block);
  summary.activation_size *= architecture_->relative_work();
  for (const Variable& variable : trace.variables.all()) {
    summary.has_batch_norm |= variable.kind == VariableKind::statistic;
    summary.has_trainable_weights |= variable.region == Region::parameters;
    summary.has_fixed_weights |=
        variable.region == Region::fixed && variable.kind == VariableKind::norm_scale;
  }
  return summary;
}

Backbone read_backbone(Options options, const InputFormat& input) {
  const std::vector<std::string> names = architecture_names();
  const std::string name = options.choice("name", names, {names.front()});
  return {name, input, read_architecture(name, options, input)};
}

}  // namespace passl
