#include "data/dataset.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <sstream>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "data/index/path_patterns.h"
#include "data/sources/file_set.h"
#include "data/sources/pack.h"
#include "data/sources/sources.h"

namespace passl {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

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

/// Images that were named one by one, or by a wildcard.
SourcePart open_loose(NameTable paths, const Decoding& decoding) {
  LabelMaker labels(decoding.version);
  const fs::path here = fs::current_path();
  for (int64_t i = 0; i < paths.size(); ++i)
    labels.add((here / paths[i]).parent_path().filename().native());
  return NamedFiles::open("", {std::move(paths), labels.finish()}, decoding);
}

/// By its content where that says, and otherwise by its name.
SourcePart open_file(const fs::path& path, const Decoding& decoding) {
  if (!fs::is_regular_file(path))
    reject("{} is a pipe or a device. Save it as a file.", path.string());
  std::string start(512, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file) reject("cannot read {}: {}", path.string(), last_system_error());
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  const std::string name = lowercase(path.filename().string());

  if (start.starts_with(kPackMagic)) return {open_pack(path, decoding)};
  if (name.ends_with(".tar") || (start.size() > 262 && start.substr(257, 5) == "ustar")) {
    return open_tar(path, decoding);
  }
  if (name.ends_with(".tgz") || name.find(".tar.") != std::string::npos || name.ends_with(".zip")) {
    reject(
        "{} is compressed, so its images cannot be read in any order. Unpack it, or make it a "
        "plain .tar.",
        path.string());
  }
  if (name.ends_with(".xlsx")) reject("{} is a workbook. Save it as CSV.", path.string());
  if (name.ends_with(".bin")) return {open_cifar(path)};
  if (start.starts_with("\0\0"sv) || start.starts_with("\x1F\x8B")) return {open_idx(path)};
  return open_list(path, decoding);
}

/// What stands for a folder that has no images: its tar shards, or else CIFAR's training files.
std::vector<fs::path> archives_in(const fs::path& folder, const Omissions& left_out) {
  std::vector<fs::path> shards;
  std::vector<fs::path> batches;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = lowercase(entry.path().filename().string());
    if (name.ends_with(".tar") && !is_litter(name)) shards.push_back(entry);
    if (name == "train.bin" || (name.starts_with("data_batch_") && name.ends_with(".bin")))
      batches.push_back(entry);
  }
  std::vector<fs::path> chosen = shards.empty() ? batches : shards;
  if (chosen.empty()) {
    reject(
        "there are no images in {} or below it. The accepted endings are {}, and .tar for shards. "
        "For "
        "IDX data, a list or a pack, name the file itself.{}",
        folder.string(), join(image_extensions(), " "),
        left_out.total() > 0 ? " " + left_out.sentences().front() : "");
  }
  std::ranges::sort(chosen);
  return chosen;
}

void open_into(std::vector<SourcePart>& parts, const fs::path& path, const Decoding& decoding) {
  std::error_code error;
  const auto status = fs::status(path, error);
  if (error) {
    const bool is_packaged = path.native().starts_with("/usr/share/datasets/fashion-mnist");
    reject("cannot open the data {}: {}. {}", path.string(), error.message(),
           is_packaged ? "Install the package dataset-fashion-mnist, or name your own images."
                       : "Name a folder of images, a list, tar shards, a pack, or 'synthetic'.");
  }
  if (!is_directory(status)) return parts.push_back(open_file(path, decoding));
  SourcePart folder = open_folder(path, decoding);
  if (folder.images->size() > 0) return parts.push_back(std::move(folder));
  for (const fs::path& file : archives_in(path, folder.images->omissions()))
    parts.push_back(open_file(file, decoding));
}

}  // namespace

Picture Dataset::fetch(int64_t index, const Demand& /*demand*/, Image& buffer) const {
  read(index, buffer);
  return Picture(buffer.view());
}

void Dataset::read(int64_t index, Image& image) const {
  Image stored;
  Image converted;
  copy_image(conform(fetch(index, {}, stored).pixels, {}, converted), image);
}

bool names_synthetic_data(const std::string& path) {
  return path.substr(0, path.find(':')) == kSynthetic;
}

std::string describe_paths(const std::string& paths) {
  const auto more = std::ranges::count(paths, kPathSeparator);
  if (more == 0) return paths;
  return fmt::format("{} and {} more", paths.substr(0, paths.find(kPathSeparator)), more);
}

Source open_dataset(const std::string& paths, const Decoding& decoding) {
  if (names_synthetic_data(paths)) return make_synthetic(synthetic_count(paths));
  std::vector<SourcePart> parts;
  NameTable loose;
  std::istringstream each(paths);
  for (std::string text; std::getline(each, text, kPathSeparator);) {
    for (const fs::path& path : expand_pattern(text)) {
      if (has_image_extension(path.native()) && fs::is_regular_file(path)) {
        loose.add(path.native());
      } else {
        open_into(parts, path, decoding);
      }
    }
  }
  if (loose.size() > 0) parts.push_back(open_loose(std::move(loose), decoding));
  if (parts.empty()) reject("no data is named. Pass a folder of images.");
  Source dataset = join_parts(std::move(parts), decoding);
  if (dataset->size() == 0)
    reject("there are no images in {}. {}", describe_paths(paths),
           join(dataset->omissions().sentences(), " "));
  return dataset;
}

}  // namespace passl
