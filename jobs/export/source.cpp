#include "jobs/export/source.h"

#include "backends/backends.h"
#include "jobs/inference/model_metadata.h"
#include "models/backbones/vit.h"
#include "weights/stored_form.h"

namespace passl {
namespace {

ModelCard with_position_grid(const ModelCard& card, Grid grid) {
  Setting settings = card.to_settings();
  Setting& sides = settings.ensure("backbone").ensure("position_grid");
  sides.kind = Setting::list;
  sides.value.clear();
  sides.children = {{Setting::literal, std::to_string(grid.rows)},
                    {Setting::literal, std::to_string(grid.columns)}};
  return ModelCard::from_settings(settings);
}

}  // namespace

ExportSource::Weights::Weights(const Backbone& backbone, Backend& backend) {
  // Tracing the backbone declares its variables.
  const Variable& images =
      trace.variables.declare("images", backbone.input_type(1), Region::exchange);
  backbone(Scope(trace, Role::inference), trace.graph.read(images));
  store = std::make_unique<Store>(backend, trace.variables);
}

ExportSource::ExportSource(const SavedBackbone& saved)
    : name_(saved.name()),
      step_(saved.step()),
      metadata_(saved.metadata()),
      card_(saved.card()),
      backend_(make_cpu_backend()),
      weights_(std::make_unique<Weights>(card_.backbone, *backend_)) {
  saved.load_into(*weights_->store);
  resize_positions_for_timm();
}

void ExportSource::resize_positions_for_timm() {
  const ViTConfig* vit = vit_config(backbone());
  if (vit == nullptr || vit->positions.are_rotary ||
      vit->positions.resize == PositionResize::antialiased)
    return;
  const Grid grid = patch_grid(*vit, backbone().input());
  if (grid == vit->positions.grid) return;

  ModelCard card = with_position_grid(card_, grid);
  auto weights = std::make_unique<Weights>(card.backbone, *backend_);
  for (const Variable& variable : weights->trace.variables.all()) {
    if (!is_state(variable.region)) continue;
    const Variable& original = *weights_->trace.variables.find(variable.name);
    std::vector<float> values(original.type.elements());
    store().read_bytes(original, std::as_writable_bytes(std::span(values)));
    if (name_in_backbone(variable) == "pos_embed")
      values = resized_position_table(*vit, backbone().input(), values);
    weights->store->write_bytes(variable, std::as_bytes(std::span(values)));
  }
  card_ = std::move(card);
  weights_ = std::move(weights);
  metadata_["architecture"] = to_json(card_).architecture;
}

void ExportSource::save(const std::filesystem::path& path,
                        const std::optional<Classifier>& classifier, const Metadata& more) const {
  Metadata metadata = metadata_;
  metadata.insert(more.begin(), more.end());
  if (!classifier) return save_backbone(path, store(), step_, metadata);
  const std::string in_timm = backbone().architecture().timm_model().classifier;
  const std::string layer = metadata[kClassifierKey] = in_timm.empty() ? "fc" : in_timm;
  classifier->describe_in(metadata);
  save_backbone(path, store(), step_, metadata, classifier->tensors(layer));
}

std::optional<OnnxPreprocessing> ExportSource::resize_and_crop() const {
  const std::list<Setting>& transforms = card_.preprocess_settings.children;
  const auto is = [](const Setting& transform, const char* name) {
    return transform.child("name")->value == name;
  };
  const bool stretches = is(transforms.front(), "stretch");
  const bool resizes = transforms.size() == 2 && (stretches || is(transforms.front(), "resize"));
  if (!is(transforms.back(), "center_crop") || (transforms.size() > 1 && !resizes))
    return std::nullopt;
  OnnxPreprocessing result;
  if (const std::optional<Interval> range = card_.preprocess.pixels().range)
    result.range = {range->low, range->high};
  const Setting* rounding = transforms.back().child("rounding");
  result.crop_rounds_down = rounding != nullptr && rounding->value == "down";
  if (!resizes) return result;
  result.stretches = stretches;
  const Setting& size = *transforms.front().child("size");
  const bool is_pair = size.kind == Setting::list;
  result.resize = {std::stoll((is_pair ? size.children.front() : size).value),
                   std::stoll((is_pair ? size.children.back() : size).value)};
  result.is_bicubic = transforms.front().child("interpolation")->value == "bicubic";
  return result;
}

}  // namespace passl
