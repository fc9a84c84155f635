// The writers of the export formats. Each one writes the file `summary.output`, prints any
// warnings, and fills in the rest of the summary.
#pragma once

#include "jobs/export.h"
#include "jobs/export/source.h"

namespace passl {

/// What is exported: a backbone, and its classifier if it has one that the format can hold.
struct ExportedModel {
  const ExportSource& source;
  std::optional<Classifier> classifier{};
};

void export_safetensors(const ExportedModel& exported, const ExportRequest& request,
                        ExportSummary& summary);
void export_onnx(const ExportedModel& exported, const ExportRequest& request,
                 ExportSummary& summary);
void export_detectron2(const ExportedModel& exported, const ExportRequest& request,
                       ExportSummary& summary);
void export_paddle(const ExportedModel& exported, const ExportRequest& request,
                   ExportSummary& summary);

}  // namespace passl
