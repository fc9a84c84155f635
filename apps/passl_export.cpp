// passl_export: writes a backbone in the format of other software (docs/exports.md).

#include <fmt/core.h>

#include "apps/backbone_flags.h"
#include "apps/command.h"
#include "jobs/export.h"

int main(int argc, char** argv) {
  using namespace passl;
  Command command("passl_export",
                  R"(Writes a backbone, with its classifier if it has one, for other software.

  passl_export --checkpoint runs/photos --format safetensors --output for_timm/model.safetensors
  passl_export --checkpoint runs/photos --format onnx --output backbone.onnx --preprocess
  passl_export --checkpoint runs/photos --format detectron2 --output backbone.pkl
  passl_export --checkpoint runs/photos --format paddle --output backbone.pdparams
  passl_export --checkpoint hf:facebook/dinov2-small --image-size 448 --output dinov2.onnx
)");
  ExportRequest request;
  command.required(
      "checkpoint", "MODEL", request.checkpoint,
      "a run's folder, a weights file, a timm or transformers folder, or hf:OWNER/NAME");
  command.option(
      "format", "NAME", request.format,
      "safetensors, onnx, detectron2 or paddle; by default, what the output's name says");
  command.required("output", "FILE", request.output,
                   "safetensors also gets a config.json beside it");
  command.flag("preprocess", request.with_preprocessing,
               "for ONNX: take decoded images, and resize, crop and normalise them");
  command.flag("stages", request.with_stages,
               "for ONNX: also put out each stage's map, for detection and segmentation");
  BackboneRequest model;
  add_model_flags(command, model);

  return command.run(argc, argv, [&] {
    request.image_size = model.image_size;
    request.channels = model.channels;
    const ExportSummary summary = export_backbone(request);
    Outcome outcome{.json = {{"output", summary.output}, {"format", summary.format}},
                    .text = fmt::format("wrote {}\n{}{}", summary.output, summary.advice,
                                        summary.advice.empty() ? "" : "\n")};
    if (!summary.config.empty()) outcome.json["config"] = summary.config;
    return outcome;
  });
}
