#include "jobs/comparison.h"
#include "jobs/train.h"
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
                       .dry_run = dry_run,
                       .handles_signals = false};
  for (const nb::bytes& each : overrides) request.overrides.push_back(text_of(each));
  if (resume) request.resume = text_of(*resume);
  if (on_step) {
    request.on_step = [&callback = *on_step](const Metrics& figures) {
      const nb::gil_scoped_acquire held;
      const nb::dict step;
      for (const auto& [key, value] : figures) step[key.c_str()] = value;
      return nb::cast<bool>(callback(step));
    };
  }
  const WithoutGil released;
  const TrainSummary summary = train(request);
  return to_json(summary, true).flag("stopped", summary.interrupted).str();
}

std::string run_probe(const nb::bytes& checkpoint, const nb::bytes& train, const nb::bytes& val,
                      bool untrained, const std::string& device,
                      const std::vector<double>& fractions, const std::string& range,
                      std::optional<double> unreadable_share, bool takes_masks) {
  const ComparisonRequest request{.checkpoints = {text_of(checkpoint)},
                                  .backbone = {.checkpoint = "",
                                               .untrained = untrained,
                                               .device = device,
                                               .range = range,
                                               .unreadable_share = unreadable_share,
                                               .takes_masks = takes_masks},
                                  .train = text_of(train),
                                  .val = text_of(val),
                                  .settings = {.fractions = fractions}};
  const WithoutGil released;
  ProcessGroup alone;
  return compare_checkpoints(request, alone).json.str();
}

}  // namespace

void bind_jobs(nb::module_& module) {
  module.def("train", run_training, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg(), nb::arg().none());
  module.def("probe", run_probe, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace passl::python
