// Exports Detectron2's pickle, and advises on the settings that go with it.

#include "weights/export/detectron2.h"

#include "jobs/export/formats.h"
#include "jobs/output/console.h"
#include "jobs/output/json.h"

namespace passl {

void export_detectron2(const ExportedModel& exported, const ExportRequest& /*request*/,
                       ExportSummary& summary) {
  const ExportSource& source = exported.source;
  write_detectron2(summary.output, source.backbone(), source.tensors());
  summary.advice = detectron2_settings(source.backbone(), json_line(summary.output));
  const std::string warning = detectron2_warning(source.backbone());
  if (!warning.empty()) console::warn(warning);
}

}  // namespace passl
