#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

/// The counts of bad or skipped data that every command reports with its result.
namespace passl {

struct PixelLosses;

/// How many images or files had each kind of problem, over all the data that a command read.
class DataCounts {
 public:
  /// Holds the five counts that every command reports, all zero.
  DataCounts();
  DataCounts(int64_t unreadable, int64_t left_out, const PixelLosses& losses);

  /// Appends another count. `key` is its JSON field, a plural such as "overlap_images".
  void add(const std::string& key, int64_t count) { counts_.emplace_back(key, count); }
  /// Returns each count with its key, in the order in which they are reported.
  const std::vector<std::pair<std::string, int64_t>>& all() const { return counts_; }

  /// Returns `prefix` and then the counts above zero, as in "2 unreadable images, 48 left out
  /// files". The result is empty if all counts are zero.
  std::string words(const std::string& prefix = "; ") const;

 private:
  std::vector<std::pair<std::string, int64_t>> counts_;
};

}  // namespace passl
