// Converts a checkpoint's backbone into another program's format, as passl_export does
// (docs/exports.md).
#pragma once

#include <string>

namespace passl {

struct ExportRequest {
  std::string checkpoint;  // a checkpoint file, or a run's folder
  std::string format;      // if it is empty, the ending of `output` decides
  std::string output;
  /// Whether the model itself resizes, crops and normalises its images. Only ONNX can do that.
  bool with_preprocessing = false;
};

struct ExportSummary {
  std::string format;
  std::string output;
  std::string config{};  // the path of timm's config.json, if one was written
  std::string advice{};  // how to load the file, for people to read
};

/// Writes the export. Throws InputError if the request or the checkpoint is wrong.
ExportSummary export_backbone(const ExportRequest& request);

}  // namespace passl
