#include "jobs/export.h"

#include <algorithm>
#include <array>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "jobs/export/formats.h"
#include "jobs/output/console.h"
#include "jobs/output/outputs.h"
#include "jobs/training/setup/run_folder.h"

namespace passl {
namespace {

struct ExportFormat {
  std::string_view name;
  std::string_view ending;
  OutputKind kind;
  void (*write)(const ExportSource&, const ExportRequest&, ExportSummary&);
};

constexpr auto kExportFormats = std::to_array<ExportFormat>({
    {"safetensors", ".safetensors", OutputKind::backbone, export_safetensors},
    {"onnx", ".onnx", OutputKind::onnx, export_onnx},
    {"detectron2", ".pkl", OutputKind::pickle, export_detectron2},
    {"paddle", ".pdparams", OutputKind::pickle, export_paddle},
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
  const SavedBackbone saved({.checkpoint = request.checkpoint,
                             .image_size = request.image_size,
                             .channels = request.channels});
  const std::filesystem::path output = std::filesystem::absolute(expand_home(request.output));
  const RunFolder beside(output.parent_path());
  const auto is_output = [&](const auto& file) { return is_same_file(output, file); };
  if (std::ranges::any_of(saved.files(), is_output) || is_same_file(output, beside.state()) ||
      (beside.has_state() &&
       (output == beside.backbone() || output == beside.start() || output == beside.best() ||
        output == beside.config() || output == beside.metrics()))) {
    reject("--output is {}, which is a checkpoint or belongs to a run. Choose another name.",
           request.output);
  }
  const ExportSource source(saved);
  ExportSummary summary{.format = std::string(format.name),
                        .output = claim_output(request.output, format.kind)};
  format.write(source, request, summary);
  if (output.extension() != format.ending)
    console::warn(fmt::format("loaders expect such a file to end in {}", format.ending));
  return summary;
}

}  // namespace passl
