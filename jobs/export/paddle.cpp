// Exports Paddle's .pdparams file.

#include "weights/export/paddle.h"

#include "jobs/export/formats.h"
#include "jobs/output/console.h"

namespace passl {

void export_paddle(const ExportSource& source, const ExportRequest& /*request*/,
                   ExportSummary& summary) {
  write_paddle(summary.output, source.backbone(), source.tensors());
  const std::string warning = paddle_warning(source.backbone());
  if (!warning.empty()) console::warn(warning);
}

}  // namespace passl
