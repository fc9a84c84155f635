#include "data/dataset.h"

#include <algorithm>
#include <charconv>

#include "core/error.h"
#include "core/files.h"
#include "core/random.h"
#include "data/sources.h"

namespace passl {
namespace {

constexpr std::string_view kSynthetic = "synthetic";

int64_t synthetic_count(const std::string& path) {
  constexpr int64_t kImageNetSize = 1'281'167;  // so that `auto` gives the papers' values
  if (path == kSynthetic) return kImageNetSize;
  int32_t count = 0;
  const char* end = path.data() + path.size();
  if (std::from_chars(path.data() + kSynthetic.size() + 1, end, count).ptr != end || count < 1) {
    reject("'{}' needs a count of images, as in synthetic:1000.", path);
  }
  return count;
}

}  // namespace

bool names_synthetic_data(const std::string& path) {
  return path.substr(0, path.find(':')) == kSynthetic;
}

std::unique_ptr<const Dataset> open_dataset(const std::string& path) {
  if (names_synthetic_data(path)) return make_synthetic(synthetic_count(path));
  const std::filesystem::path location = expand_home(path);
  std::error_code error;
  const auto status = std::filesystem::status(location, error);
  if (error) {
    const bool is_packaged = path.starts_with("/usr/share/datasets/fashion-mnist");
    reject("cannot open the data {}: {}. {}", path, error.message(),
           is_packaged ? "Install the package dataset-fashion-mnist, or name your own images."
                       : "Name a folder of images, an IDX images file, or 'synthetic'.");
  }
  return is_directory(status) ? open_folder(location) : open_idx(location);
}

int typical_side(const Dataset& dataset) {
  const int64_t count = std::min<int64_t>(dataset.size(), 32);
  std::vector<int> sides;
  std::string fault;
  Image image;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = Random(0).permuted(i, dataset.size());  // not the seed: it fits a recipe
    try {
      dataset.read(index, image);
      sides.push_back(std::min(image.view().size.height, image.view().size.width));
    } catch (const BadImage& bad) {
      fault = fmt::format("{} ({})", dataset.name(index), bad.what());
    }
  }
  if (2 * std::ssize(sides) < count) {
    reject("most of the images cannot be read: {} of the {} tried, among them {}. Check the data.",
           count - std::ssize(sides), count, fault);
  }
  std::ranges::sort(sides);
  return sides[sides.size() / 2];
}

}  // namespace passl
