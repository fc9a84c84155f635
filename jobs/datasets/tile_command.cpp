// Implements `passl_data tile`, which cuts large scenes into images of a size to train on.

#include <algorithm>
#include <atomic>
#include <set>

#include "backends/backends.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/stopwatch.h"
#include "core/support/threads.h"
#include "data/tiling/scene.h"
#include "data/tiling/tile_files.h"
#include "jobs/data_tools.h"
#include "jobs/datasets/requested_data.h"
#include "jobs/output/console.h"
#include "jobs/output/table.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

Tiling checked_tiling(const TileSettings& settings) {
  constexpr int64_t kLargestTile = 8192;
  const int64_t stride = settings.stride > 0 ? settings.stride : settings.size;
  if (settings.size < 8 || settings.size > kLargestTile)
    reject("--size is {}, but it must be from 8 to {}.", settings.size, kLargestTile);
  if (stride > kMostPixels)
    reject("--stride is {}, but it may be at most {}.", stride, kMostPixels);
  return {static_cast<int>(settings.size), static_cast<int>(stride)};
}

/// Makes text into a name that is visible, is one folder's, and that a spreadsheet shows as it is.
std::string as_file_name(const std::string& text) {
  std::string name = text.substr(0, 200);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return letter == '/' || letter == '\\' || letter < ' '; },
      '_');
  return name.find_first_of(".=+-@ ") == 0 || name.empty() ? "_" + name : name;
}

/// Names each image's tiles after its file, in the folder of its class. A number keeps equal names
/// apart.
std::vector<fs::path> stems_of_tiles(const Dataset& dataset, const Labels& labels) {
  std::vector<fs::path> stems;
  std::set<fs::path> taken;
  for (int64_t i = 0; i < dataset.size(); ++i) {
    const int32_t label = labels.classes.empty() ? kUnlabelled : labels.of_image[i];
    const fs::path usual =
        fs::path(label == kUnlabelled ? "" : as_file_name(labels.classes[label])) /
        as_file_name(fs::path(dataset.name(i)).stem());
    fs::path stem = usual;
    for (int64_t number = i; !taken.insert(stem).second; ++number)
      stem = fmt::format("{}-{}", usual.string(), number);
    stems.push_back(stem);
  }
  return stems;
}

/// Cuts the images of a dataset into a folder. Several threads may each cut one.
class TileCutter {
 public:
  TileCutter(const RequestedData& opened, const TileSettings& settings, fs::path folder)
      : opened_(opened),
        settings_(settings),
        folder_(std::move(folder)),
        labels_(opened.dataset->labels()),
        stems_(stems_of_tiles(*opened.dataset, labels_)),
        rows_(stems_.size()) {}

  void cut(int64_t image) {
    const std::string name = opened_.dataset->name(image);
    const auto save = [&](const Tile& tile) { save_one(image, tile); };
    const Tiling tiling = checked_tiling(settings_);
    try {
      Image buffer;
      opened_.dataset->decodes() && fs::is_regular_file(name)
          ? cut_file(name, opened_.recipe.data.decoding, tiling, save)
          : cut_image(opened_.dataset->fetch(image, {}, buffer).pixels, tiling, save);
    } catch (const BadImage& bad) {
      console::warn(fmt::format("{} is unreadable{}: {}", name,
                                rows_[image].empty() ? "" : " beyond its first tiles", bad.what()));
      ++unreadable_;
    }
  }

  TileReport finish() const {
    AtomicFile list(folder_ / "tiles.csv");
    list.write(csv_line({"path", "label", "scene", "frame", "left", "top"}));
    for (const std::string& rows : rows_) list.write(rows);
    list.commit();
    return {.images = std::ssize(rows_),
            .unreadable_images = unreadable_,
            .tiles = tiles_,
            .flat_tiles = flat_};
  }

 private:
  void save_one(int64_t image, const Tile& tile) {
    if (contrast_of(tile.pixels) <= settings_.min_contrast) {
      ++flat_;
      return;
    }
    const std::string frame = tile.frame ? std::to_string(*tile.frame) : "";
    const std::string stem =
        fmt::format("{}_{}y{}_x{}", stems_[image].string(), tile.frame ? "f" + frame + "_" : "",
                    tile.box.top, tile.box.left);
    fs::create_directories((folder_ / stem).parent_path());
    const int32_t label = labels_.classes.empty() ? kUnlabelled : labels_.of_image[image];
    // The scene goes without its ending, since a list with two columns of images is warned of.
    rows_[image] +=
        csv_line({stem + save_tile(folder_ / stem, tile.pixels),
                  label == kUnlabelled ? "" : labels_.classes[label], stems_[image].string(), frame,
                  std::to_string(tile.box.left), std::to_string(tile.box.top)});
    ++tiles_;
  }

  const RequestedData& opened_;
  TileSettings settings_;
  fs::path folder_;
  Labels labels_;
  std::vector<fs::path> stems_;
  std::vector<std::string> rows_;  // each image's lines of tiles.csv
  std::atomic<int64_t> tiles_ = 0;
  std::atomic<int64_t> flat_ = 0;
  std::atomic<int64_t> unreadable_ = 0;
};

}  // namespace

TileReport tile_data(const DataRequest& request, const TileSettings& settings,
                     const std::string& output) {
  checked_tiling(settings);
  const fs::path folder =
      (fs::weakly_canonical(fs::absolute(expand_home(output))) / "").parent_path();
  if (is_there(folder) && !(fs::is_directory(folder) && fs::is_empty(folder)))
    reject("--output is {}, which is there already. Name a new folder.", output);
  const RequestedData opened = open_requested_data(request, DataPurpose::cut);
  // The tiles get their folder's name only once they are all there.
  const fs::path partial =
      folder.parent_path() / fmt::format(".{}.partial", folder.filename().string());
  make_writable_folder(folder.parent_path());
  const FileLock lock(partial.string() + ".lock", FileLock::give_up);
  if (lock.is_taken_by_another()) reject("another process is writing {}.", output);
  fs::remove_all(partial);
  fs::create_directory(partial);
  TileCutter cutter(opened, settings, partial);
  const Stopwatch watch;
  std::atomic<int64_t> done = 0;
  run_on_threads(opened.dataset->size(),
                 request.threads > 0 ? static_cast<int>(request.threads)
                                     : default_loader_threads(cpu_thread_count()),
                 [&](int64_t image) {
                   cutter.cut(image);
                   console::show_progress("images", ++done, opened.dataset->size(),
                                          watch.seconds());
                 });
  console::set_status("");
  const TileReport report = cutter.finish();
  if (report.tiles == 0) {
    fs::remove_all(partial);
    reject("there are no tiles: {} of the {} images cannot be read, and {} tiles are flat.",
           report.unreadable_images, report.images, report.flat_tiles);
  }
  fs::rename(partial, folder);
  return report;
}

}  // namespace passl
