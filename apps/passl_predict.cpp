// passl_predict: gives each image a label and a confidence (docs/classifying.md).

#include <fmt/core.h>

#include "apps/backbone_flags.h"
#include "apps/ranks.h"
#include "core/support/text.h"
#include "jobs/inference/shared_rows.h"
#include "jobs/output/result_fields.h"
#include "jobs/output/table.h"

int main(int argc, char** argv) {
  using namespace passl;
  Command command("passl_predict", R"(Gives each image a label and a confidence.

  passl_predict --checkpoint runs/supervised --data ~/new --output predictions.csv
  passl_predict --checkpoint classifier.safetensors --data ~/new --output predictions.csv
)");
  PredictRequest request;
  command.required("checkpoint", "MODEL", request.backbone.checkpoint,
                   "a supervised run, or a file from passl_probe --save");
  command.required_paths("data", request.data, "the images, in any form that passl_train takes");
  command.required("output", "X.csv", request.output,
                   "gets the columns path, label and confidence");
  command.flag("probabilities", request.with_probabilities, "add a column for each class");
  add_backbone_flags(command, request.backbone);

  Ranks ranks(command, OnSignal::terminate);
  return ranks.run(argc, argv, [&](ProcessGroup& process_group) {
    const PredictSummary summary = predict(request, process_group);
    Json labels = Json::object();
    for (const auto& [name, images] : summary.classes) labels[name] = images;
    Outcome outcome{.json = {{"images", summary.images},
                             {"output", summary.output},
                             {"labels", labels},
                             {"calibrated", summary.is_calibrated}},
                    .text = fmt::format(
                        "{}the labels of {} are in {}{}\n", class_counts_text(summary.classes),
                        counted(summary.images, "image"), summary.output, summary.counts.words())};
    add_counts(outcome.json, summary.counts);
    return outcome;
  });
}
