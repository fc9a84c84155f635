#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "jobs/datasets/data_counts.h"

/// The public C++ interface to the four commands of `passl_data`. Each throws InputError
/// (core/support/error.h) if it refuses the request. This header is installed, so it declares only
/// plain data.
namespace passl {

/// A dataset, and the recipe that says how training would read it.
struct DataRequest {
  std::string config = "moco.yaml";
  std::vector<std::string> overrides{};  // each is "KEY=VALUE", as after `-o`
  std::string data{};                    // replaces the recipe's data.train
  int64_t threads = 0;                   // replaces the recipe's data.threads, unless it is 0
};

struct CheckReport {
  struct Unreadable {
    std::string path;
    std::string reason;
  };

  int64_t images = 0;
  int64_t classes = 0;
  std::vector<Unreadable> unreadable{};  // in the dataset's order
  /// How many images have each pixel type, such as "3 channels of 8 bits".
  std::map<std::string, int64_t> kinds{};
  int shortest_side = 0;
  int longest_side = 0;
  DataCounts counts{};
  bool would_train = true;  // false if more images are unreadable than the recipe allows
};

/// Reads every image as training would.
CheckReport check_data(const DataRequest& request);

/// Writes a PNG file with a row for each of `count` images: the image as evaluation sees it, and
/// then its augmented views.
void preview_data(const DataRequest& request, int64_t count, const std::string& output);

struct PackReport {
  int64_t images = 0;
  int64_t unreadable_images = 0;
  int64_t left_out_files = 0;
  int64_t bytes = 0;
};

/// Decodes every image into one pack file. If `size_cap` is not 0, an image whose shorter side is
/// longer than that is shrunk to it.
PackReport pack_data(const DataRequest& request, int64_t size_cap, const std::string& output);

struct BenchReport {
  double images_per_s = 0;
  int64_t threads = 0;
  int64_t views = 0;  // that are made of each image
  bool is_cached = false;
};

/// Times the training loader for `seconds`. It first warms up for one epoch or for `seconds`,
/// whichever is shorter.
BenchReport bench_data(const DataRequest& request, double seconds);

}  // namespace passl
