#include "jobs/export.h"

#include <algorithm>
#include <array>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "jobs/export/formats.h"
#include "jobs/output/console.h"
#include "jobs/output/outputs.h"

namespace passl {
namespace {

struct ExportFormat {
  std::string_view name;
  std::string_view ending;
  OutputKind kind;
  bool holds_classifier;
  void (*write)(const ExportedModel&, const ExportRequest&, ExportSummary&);
};

constexpr auto kExportFormats = std::to_array<ExportFormat>({
    {"safetensors", ".safetensors", OutputKind::backbone, true, export_safetensors},
    {"onnx", ".onnx", OutputKind::onnx, true, export_onnx},
    {"detectron2", ".pkl", OutputKind::pickle, false, export_detectron2},
    {"paddle", ".pdparams", OutputKind::pickle, false, export_paddle},
});

const ExportFormat& choose_format(const ExportRequest& request) {
  for (const ExportFormat& format : kExportFormats) {
    if (request.format.empty() ? request.output.ends_with(format.ending)
                               : request.format == format.name)
      return format;
  }
  reject("--format is {}, but it must be one of: {}.",
         request.format.empty() ? "missing" : request.format, join(names_in(kExportFormats)));
}

}  // namespace

ExportSummary export_backbone(const ExportRequest& request) {
  const ExportFormat& format = choose_format(request);
  if (request.with_preprocessing && format.name != "onnx")
    reject("--preprocess is only for --format onnx. Leave it out.");
  if (request.with_stages && format.name != "onnx") {
    reject(
        "--stages is only for --format onnx. timm gives the maps of any export with "
        "forward_intermediates.");
  }
  const SavedBackbone saved({.checkpoint = request.checkpoint,
                             .image_size = request.image_size,
                             .channels = request.channels});
  const std::filesystem::path output = std::filesystem::absolute(expand_home(request.output));
  refuse_if_model(output, saved.files(), "--output");
  const ExportSource source(saved);
  const ExportedModel model{source, format.holds_classifier ? classifier_of(saved) : std::nullopt};
  const OutputKind kind = model.classifier && format.kind == OutputKind::backbone
                              ? OutputKind::backbone_or_classifier
                              : format.kind;
  ExportSummary summary{.format = std::string(format.name),
                        .output = claim_output(request.output, kind)};
  format.write(model, request, summary);
  if (output.extension() != format.ending)
    console::warn(fmt::format("loaders expect such a file to end in {}", format.ending));
  return summary;
}

}  // namespace passl
