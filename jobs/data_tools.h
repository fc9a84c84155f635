#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "data/hints.h"
#include "jobs/datasets/data_counts.h"

/// The public C++ interface to the commands of `passl_data`, apart from jobs/explore.h. Each throws
/// InputError (core/support/error.h) if it refuses the request. This header is installed, so it
/// declares only plain data.
namespace passl {

/// A dataset, and the recipe that says how training would read it.
struct DataRequest {
  std::string config = "moco.yaml";
  std::vector<std::string> overrides{};  // each is "KEY=VALUE", as after `-o`
  std::string data{};                    // replaces the recipe's data.train
  int64_t threads = 0;                   // replaces the recipe's data.threads, unless it is 0
  DataHints hints{};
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
  /// Each class with its number of images. If there are none, `label_obstacle` says why.
  std::vector<std::pair<std::string, int64_t>> class_sizes{};
  std::string label_obstacle{};
  int64_t unlabelled = 0;
  /// How "height", "width", and each image's "lowest", "mean" and "highest" stored value are
  /// spread: the least, the 5th, 50th and 95th percentiles, and the greatest.
  std::vector<std::pair<std::string, std::array<double, 5>>> spreads{};
  /// The names in each group of images that have the very same pixels.
  std::vector<std::vector<std::string>> duplicates{};
  DataCounts counts{};
  bool would_train = true;  // false if more images are unreadable than the recipe allows
};

/// Reads every image as training would.
CheckReport check_data(const DataRequest& request);

/// Writes a PNG file with a row for each of `count` images: the whole image, the image as
/// evaluation sees it, and then its augmented views.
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

struct TileSettings {
  int64_t size = 256;
  int64_t stride = 0;  // 0 means `size`, so that tiles do not overlap
  /// A tile is left out unless a channel's standard deviation, in stored values, is above this.
  double min_contrast = 0;
};

struct TileReport {
  int64_t images = 0;
  int64_t unreadable_images = 0;
  int64_t tiles = 0;
  int64_t flat_tiles = 0;  // that were left out
};

/// Cuts every image into tiles, and every frame of a DICOM file too. `output` must be a new or
/// empty folder. It gets the tiles, and tiles.csv, which lists them with their labels and origins.
TileReport tile_data(const DataRequest& request, const TileSettings& settings,
                     const std::string& output);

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
