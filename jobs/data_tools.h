#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "jobs/datasets/data_counts.h"

/// The jobs of passl_data.
namespace passl {

struct DataRequest {
  std::string config = "moco.yaml";
  std::vector<std::string> overrides{};
  std::string data{};
  int64_t threads = 0;  // 0: the recipe's
};

struct CheckReport {
  int64_t images = 0;
  int64_t classes = 0;
  std::vector<std::pair<std::string, std::string>> unreadable;  // names and reasons, in order
  std::map<std::string, int64_t> kinds;                         // as in "3 channels of 8 bits"
  int shortest_side = 0;
  int longest_side = 0;
  DataCounts counts;
  bool would_train = true;  // not too many are unreadable
};

/// Reads every image as training would.
CheckReport check_data(const DataRequest& request);

/// Draws `count` images as evaluation sees them, each followed by its views.
void preview_data(const DataRequest& request, int64_t count, const std::string& output);

struct PackReport {
  int64_t images = 0;
  int64_t unreadable_images = 0;
  int64_t left_out_files = 0;
  int64_t bytes = 0;
};

/// `size_cap` is the most that a shorter side will be, or 0.
PackReport pack_data(const DataRequest& request, int64_t size_cap, const std::string& output);

struct BenchReport {
  double images_per_s = 0;
  int64_t threads = 0;
  int64_t views = 0;
  bool is_cached = false;
};

/// Times the training loader, after a warm-up of one epoch or `seconds`, whichever is shorter.
BenchReport bench_data(const DataRequest& request, double seconds);

}  // namespace passl
