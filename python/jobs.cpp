// Binds training and probing. Each returns its result as JSON text, which the Python side parses.

#include "jobs/comparison.h"
#include "jobs/probing/comparison_output.h"
#include "jobs/train.h"
#include "jobs/training/summary_json.h"
#include "python/bindings.h"

namespace passl::python {
namespace {

std::string run_training(const nb::bytes& config, const std::vector<nb::bytes>& overrides,
                         const nb::bytes& data, const nb::bytes& output,
                         const std::optional<nb::bytes>& resume, bool dry_run,
                         const std::optional<nb::callable>& on_step) {
  TrainRequest request{.config = text_of(config),
                       .data = text_of(data),
                       .output = text_of(output),
                       .mode = {.dry_run = dry_run},
                       .hooks = {.handles_signals = false}};
  for (const nb::bytes& each : overrides) request.overrides.push_back(text_of(each));
  if (resume) request.start.resume = text_of(*resume);
  if (on_step) {
    request.hooks.on_step = [&callback = *on_step](const Metrics& figures) {
      const nb::gil_scoped_acquire held;
      const nb::dict step;
      for (const auto& [key, value] : figures) step[key.c_str()] = value;
      return nb::cast<bool>(callback(step));
    };
  }
  const WithoutGil released;
  const TrainSummary summary = train(request);
  Json json = json_of(summary);
  json["recipe"] = json_of(summary.recipe);
  json["stopped"] = summary.interrupted;
  return json_line(json);
}

std::string run_probe(const nb::bytes& checkpoint, const nb::bytes& train, const nb::bytes& val,
                      bool untrained, const std::string& device,
                      const std::vector<double>& fractions, const std::string& range,
                      std::optional<double> unreadable_share, bool takes_masks, int64_t image_size,
                      const std::string& group_column, bool caches, const nb::bytes& save) {
  const ComparisonRequest request{
      .checkpoints = {text_of(checkpoint)},
      .backbone = {.untrained = untrained,
                   .device = device,
                   .range = range,
                   .unreadable_share = unreadable_share,
                   .takes_masks = takes_masks,
                   .image_size = image_size},
      .train = text_of(train),
      .val = text_of(val),
      .settings = {.fractions = fractions, .cache_bytes = caches ? kUsualCacheBytes : 0},
      .files = {.classifier = text_of(save)},
      .group_column = group_column};
  const WithoutGil released;
  return json_line(json_of(compare_checkpoints(request)));
}

}  // namespace

void bind_jobs(nb::module_& module) {
  module.def("train", run_training, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg(), nb::arg().none());
  module.def("probe", run_probe, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace passl::python
