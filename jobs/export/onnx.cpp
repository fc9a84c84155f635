// Exports an ONNX model, with or without its preprocessing.

#include "weights/export/onnx.h"

#include "core/support/error.h"
#include "core/support/files.h"
#include "jobs/export/formats.h"

namespace passl {

void export_onnx(const ExportedModel& exported, const ExportRequest& request,
                 ExportSummary& summary) {
  const ExportSource& source = exported.source;
  constexpr int kFormatVersion = 1;  // of our inputs, outputs and metadata, and not of ONNX itself
  const std::optional<OnnxPreprocessing> preprocessing =
      request.with_preprocessing ? source.resize_and_crop() : std::nullopt;
  if (request.with_preprocessing && !preprocessing) {
    reject(
        "--preprocess knows resize, stretch and center_crop, but the data.preprocess of {} has "
        "more. Leave it out.",
        source.name());
  }
  Metadata metadata = source.metadata();
  metadata["format_version"] = std::to_string(kFormatVersion);
  OnnxExtras extras{.preprocessing = preprocessing, .with_stages = request.with_stages};
  if (exported.classifier) {
    exported.classifier->describe_in(metadata);
    extras.classifier = exported.classifier->tensors("classifier");
  }
  const OnnxModel model = to_onnx(source.backbone(), source.tensors(), extras, metadata);
  write_atomically(summary.output, model.content);

  const InputFormat& input = source.backbone().input();
  if (preprocessing && input.takes_floats) {
    summary.advice = fmt::format(
        "`images` is decoded float32 [batch, height, width, channels], of any size, with values "
        "from {:g} to {:g}",
        preprocessing->range[0], preprocessing->range[1]);
  } else if (preprocessing) {
    summary.advice = "`images` is decoded uint8 [batch, height, width, channels], of any size";
  } else if (model.has_fixed_size) {
    summary.advice = fmt::format(
        "`images` is normalised float32 [batch, {}, {}, {}]. For another size, export again with "
        "--image-size",
        input.channels(), input.height, input.width);
  } else {
    summary.advice = "`images` is normalised float32 [batch, channels, height, width]";
  }
  if (exported.classifier)
    summary.advice += ". The softmax of `logits` gives the confidences of the metadata's `classes`";
}

}  // namespace passl
