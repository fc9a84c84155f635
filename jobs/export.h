// Converts a model into another program's format, as passl_export does
// (docs/exports.md).
#pragma once

#include <cstdint>
#include <string>

namespace passl {

struct ExportRequest {
  std::string checkpoint;  // a MODEL (docs/weights.md): a run, a file, a folder or hf:OWNER/NAME
  std::string format;      // if it is empty, the ending of `output` decides
  std::string output;
  /// Whether the model itself resizes, crops and normalises its images. Only ONNX can do that.
  bool with_preprocessing = false;
  // These two are as in BackboneRequest, where 0 keeps what the model has.
  int64_t image_size = 0;
  int64_t channels = 0;
  /// Whether the model also puts out the map of each stage. That too is only for ONNX.
  bool with_stages = false;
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
