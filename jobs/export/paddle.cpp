// Exports Paddle's .pdparams file.

#include "weights/export/paddle.h"

#include "jobs/export/formats.h"
#include "jobs/output/console.h"

namespace passl {

void export_paddle(const ExportedModel& exported, const ExportRequest& /*request*/,
                   ExportSummary& summary) {
  const ExportSource& source = exported.source;
  write_paddle(summary.output, source.backbone(), source.tensors());
  const std::string warning = paddle_warning(source.backbone());
  if (!warning.empty()) console::warn(warning);
}

}  // namespace passl
