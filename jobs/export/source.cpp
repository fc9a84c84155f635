#include "jobs/export/source.h"

#include "backends/backends.h"
#include "jobs/inference/model_metadata.h"
#include "jobs/training/setup/run_folder.h"

namespace passl {

ExportSource::ExportSource(const std::string& path)
    : checkpoint_(find_checkpoint(path)),
      card_(model_card(checkpoint_)),
      backend_(make_cpu_backend()) {
  // Tracing the backbone declares its variables, which the checkpoint then fills.
  const Variable& images =
      trace_.variables.declare("images", card_.backbone.input_type(1), Region::exchange);
  card_.backbone(Scope(trace_, Role::inference), trace_.graph.read(images));
  store_ = std::make_unique<Store>(*backend_, trace_.variables);
  checkpoint_.restore(*store_);
}

std::optional<OnnxPreprocessing> ExportSource::resize_and_crop() const {
  const std::list<Setting>& transforms = card_.preprocess_settings.children;
  const auto is = [](const Setting& transform, const char* name) {
    return transform.child("name")->value == name;
  };
  const bool resizes = transforms.size() == 2 && is(transforms.front(), "resize");
  if (!is(transforms.back(), "center_crop") || (transforms.size() > 1 && !resizes))
    return std::nullopt;
  OnnxPreprocessing result;
  if (const std::optional<Interval> range = card_.preprocess.pixels().range)
    result.range = {range->low, range->high};
  if (!resizes) return result;
  const Setting& size = *transforms.front().child("size");
  const bool is_pair = size.kind == Setting::list;
  result.resize = {std::stoll((is_pair ? size.children.front() : size).value),
                   std::stoll((is_pair ? size.children.back() : size).value)};
  result.is_bicubic = transforms.front().child("interpolation")->value == "bicubic";
  return result;
}

}  // namespace passl
