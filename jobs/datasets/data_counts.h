#pragma once

#include "data/inspect/tally.h"
#include "jobs/output/json.h"

namespace passl {

/// How many images or files something went amiss with, over all that a command read.
class DataCounts {
 public:
  DataCounts() = default;
  DataCounts(int64_t unreadable, int64_t left_out, const PixelLosses& losses);

  /// `key` is as in the JSON, such as "overlap_images".
  void add(const std::string& key, int64_t count) { counts_.emplace_back(key, count); }
  const std::vector<std::pair<std::string, int64_t>>& all() const { return counts_; }

  void add_to(JsonObject& json) const;
  /// Those above 0, as in "2 unreadable images, 48 left out files", after `prefix`. Empty if none
  /// is.
  std::string words(const std::string& prefix = "; ") const;

 private:
  std::vector<std::pair<std::string, int64_t>> counts_;
};

void warn_of(const std::vector<std::string>& sentences);

}  // namespace passl
