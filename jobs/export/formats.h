// The writers of the export formats. Each one writes the file `summary.output`, prints any
// warnings, and fills in the rest of the summary.
#pragma once

#include "jobs/export.h"
#include "jobs/export/source.h"

namespace passl {

void export_safetensors(const ExportSource& source, const ExportRequest& request,
                        ExportSummary& summary);
void export_onnx(const ExportSource& source, const ExportRequest& request, ExportSummary& summary);
void export_detectron2(const ExportSource& source, const ExportRequest& request,
                       ExportSummary& summary);
void export_paddle(const ExportSource& source, const ExportRequest& request,
                   ExportSummary& summary);

}  // namespace passl
