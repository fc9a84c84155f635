// Implements `passl_data pack`, which decodes a dataset once into a single file.

#include <algorithm>

#include <fmt/core.h>

#include "data/augment/geometry.h"
#include "data/sources/pack.h"
#include "jobs/data_tools.h"
#include "jobs/datasets/parallel_read.h"
#include "jobs/datasets/requested_data.h"
#include "jobs/output/console.h"
#include "jobs/output/outputs.h"

namespace passl {

PackReport pack_data(const DataRequest& request, int64_t size_cap, const std::string& output) {
  const RequestedData opened = open_requested_data(request, DataPurpose::use);
  const auto cap = static_cast<int>(std::min(size_cap, kMostPixels));
  PackWriter pack(claim_output(output, OutputKind::pack), *opened.dataset,
                  opened.recipe.data.decoding, cap);
  PackReport report{.images = opened.dataset->size(),
                    .left_out_files = opened.dataset->omissions().total()};
  read_in_parallel(
      *opened.dataset, opened.recipe.data.loader_threads,
      [&](ReadResult& result) {
        const Size size = result.image.size;
        if (cap == 0 || std::min(size.height, size.width) <= cap) return;
        resize(result.image, with_shorter_side(size, cap), Interpolation::bilinear,
               result.converted);
        result.image = result.converted.view();
      },
      [&](int64_t index, const ReadResult& result) {
        if (result.fault.empty()) return pack.add(result.image);
        console::warn(
            fmt::format("{} is unreadable: {}", opened.dataset->name(index), result.fault));
        pack.add_unreadable(result.fault);
        ++report.unreadable_images;
      });
  report.bytes = pack.commit();
  return report;
}

}  // namespace passl
