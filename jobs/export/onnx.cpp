// Exports an ONNX model, with or without its preprocessing.

#include "weights/export/onnx.h"

#include "core/support/error.h"
#include "core/support/files.h"
#include "jobs/export/formats.h"
#include "jobs/inference/model_metadata.h"

namespace passl {

void export_onnx(const ExportSource& source, const ExportRequest& request, ExportSummary& summary) {
  constexpr int kFormatVersion = 1;  // of our inputs, outputs and metadata, and not of ONNX itself
  const std::optional<OnnxPreprocessing> preprocessing =
      request.with_preprocessing ? source.resize_and_crop() : std::nullopt;
  if (request.with_preprocessing && !preprocessing) {
    reject(
        "--preprocess knows resize and center_crop, but the data.preprocess of {} has more. Leave "
        "it out.",
        source.checkpoint().path().string());
  }
  Metadata metadata = migrate_model_metadata(source.checkpoint());
  metadata["format_version"] = std::to_string(kFormatVersion);
  write_atomically(summary.output,
                   to_onnx(source.backbone(), source.tensors(), preprocessing, metadata));
  summary.advice =
      preprocessing
          ? fmt::format("`images` is decoded {} [batch, height, width, channels], of any size",
                        source.backbone().input().takes_floats ? "float32" : "uint8")
          : "`images` is normalised float32 [batch, channels, height, width]";
}

}  // namespace passl
