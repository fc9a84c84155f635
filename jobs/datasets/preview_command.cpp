// Implements `passl_data preview`, which draws the views that the network would receive.

#include "core/support/error.h"
#include "core/support/files.h"
#include "data/inspect/sheet.h"
#include "jobs/data_tools.h"
#include "jobs/datasets/requested_data.h"
#include "jobs/datasets/sample_views.h"
#include "jobs/output/console.h"
#include "jobs/output/outputs.h"
#include "jobs/training/setup/announcement.h"
#include "jobs/training/unreadable.h"

namespace passl {

void preview_data(const DataRequest& request, int64_t count, const std::string& output) {
  if (!output.ends_with(".png")) reject("--output is {}, but it must end in .png.", output);
  if (count > 64) reject("--count is {}, but a sheet holds at most 64 images.", count);
  const RequestedData opened = open_requested_data(request, DataPurpose::use);
  announce_decisions(opened.recipe.decisions, "data.");
  const std::filesystem::path path = claim_output(output, OutputKind::preview);
  refuse_if_input(path, opened.recipe.data.train, *opened.dataset);
  BadImages bad(warn_of_replacing);
  const std::vector<SampleViews> samples = sample_views(*opened.dataset, opened.recipe, count, bad);
  std::vector<std::vector<ImageView>> rows;
  std::vector<Image> originals(samples.size());
  for (const SampleViews& sample : samples) {
    Image buffer;
    Image& original = originals[rows.size()];
    original = as_shown(opened.dataset->fetch(sample.index, {}, buffer).pixels,
                        sample.images.front().view().size);
    rows.push_back({original.view()});
    for (const Image& image : sample.images) rows.back().push_back(image.view());
    console::say(fmt::format("row {}: {}", rows.size(), sample.name));
  }
  write_atomically(path, draw_sheet(rows));
}

}  // namespace passl
