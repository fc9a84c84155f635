// passl_export: writes a backbone in the format of other software (docs/exports.md).

#include <fmt/core.h>

#include "apps/command.h"
#include "jobs/export.h"

int main(int argc, char** argv) {
  using namespace passl;
  Command command("passl_export", R"(Writes a backbone for other software.

  passl_export --checkpoint runs/photos --format safetensors --output for_timm/model.safetensors
  passl_export --checkpoint runs/photos --format onnx --output backbone.onnx --preprocess
  passl_export --checkpoint runs/photos --format detectron2 --output backbone.pkl
  passl_export --checkpoint runs/photos --format paddle --output backbone.pdparams
)");
  ExportRequest request;
  command.required("checkpoint", "FILE", request.checkpoint,
                   "a run's folder, or either of its safetensors files");
  command.option(
      "format", "NAME", request.format,
      "safetensors, onnx, detectron2 or paddle; by default, what the output's name says");
  command.required("output", "FILE", request.output,
                   "safetensors also gets a config.json beside it");
  command.flag("preprocess", request.with_preprocessing,
               "for ONNX: take decoded images, and resize, crop and normalise them");

  return command.run(argc, argv, [&] {
    const ExportSummary summary = export_backbone(request);
    Outcome outcome{.json = {{"output", summary.output}, {"format", summary.format}},
                    .text = fmt::format("wrote {}\n{}{}", summary.output, summary.advice,
                                        summary.advice.empty() ? "" : "\n")};
    if (!summary.config.empty()) outcome.json["config"] = summary.config;
    return outcome;
  });
}
