#include "jobs/datasets/data_counts.h"

#include <algorithm>

#include "core/support/text.h"
#include "data/inspect/tally.h"

namespace passl {

DataCounts::DataCounts() : DataCounts(0, 0, {}) {}

DataCounts::DataCounts(int64_t unreadable, int64_t left_out, const PixelLosses& losses)
    : counts_{{"unreadable_images", unreadable},
              {"left_out_files", left_out},
              {"clipped_images", losses.clipped.count},
              {"faint_images", losses.faint.count},
              {"dropped_band_images", losses.lost_band.count}} {}

std::string DataCounts::words(const std::string& prefix) const {
  std::vector<std::string> parts;
  for (const auto& [key, count] : counts_) {
    std::string noun = key.substr(0, key.size() - 1);
    std::ranges::replace(noun, '_', ' ');
    if (count > 0) parts.push_back(counted(count, noun));
  }
  return parts.empty() ? "" : prefix + join(parts);
}

}  // namespace passl
