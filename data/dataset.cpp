#include "data/dataset.h"

#include <algorithm>
#include <charconv>
#include <fstream>
#include <map>
#include <sstream>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/text.h"
#include "core/support/unicode.h"
#include "data/codecs/dicom/dicom.h"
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

bool is_loose_image(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) &&
         (has_image_extension(path.native()) ||
          (has_no_ending(path.native()) && is_dicom(read_start(path, kDicomSignatureEnd))));
}

/// Opens images that were named one by one, or by a wildcard. Each is labelled with the name of its
/// folder.
SourcePart open_loose(NameTable paths, const Decoding& decoding) {
  LabelMaker labels(decoding.version);
  const fs::path here = fs::current_path();
  for (int64_t i = 0; i < paths.size(); ++i)
    labels.add((here / paths[i]).parent_path().filename().native());
  return NamedFiles::open("", {std::move(paths), labels.finish()}, decoding);
}

/// Opens a file that holds or lists many images. Its kind is recognised by its first bytes where
/// the format has a signature, and otherwise by its name.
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
  if (name.ends_with(".xlsx")) reject("{} is a workbook. Save it as CSV.", path.string());
  if (name.ends_with(".npz"))
    reject("{} holds several arrays. Unzip it, and name the .npy file of the images.",
           path.string());
  if (name.ends_with(".zip") || start.starts_with("PK\x03\x04")) return open_zip(path, decoding);
  if (name.ends_with(".tgz") || name.ends_with(".tar.gz")) return open_gzipped_tar(path, decoding);
  if (name.find(".tar.") != std::string::npos) {
    reject(
        "{} is compressed in a way that cannot be read in any order. Unpack it, or make it a "
        ".tar, .tar.gz or .zip.",
        path.string());
  }
  if (name.ends_with(".bin")) return {open_cifar(path)};
  if (start.starts_with("\0\0"sv) || start.starts_with("\x1F\x8B")) return {open_idx(path)};
  return open_list(path, decoding);
}

/// Returns the files to read in the place of a folder without images: its tar shards, or else
/// CIFAR's training files, or else its compressed archives, which are often the download that the
/// others came from.
std::vector<fs::path> archives_in(const fs::path& folder, const Omissions& left_out) {
  std::vector<fs::path> shards;
  std::vector<fs::path> batches;
  std::vector<fs::path> compressed;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = lowercase(entry.path().filename().string());
    if (is_archive(name) && !is_hidden_or_system(name))
      (name.ends_with(".tar") ? shards : compressed).push_back(entry);
    if (name == "train.bin" || (name.starts_with("data_batch_") && name.ends_with(".bin")))
      batches.push_back(entry);
  }
  std::vector<fs::path> chosen =
      !shards.empty() ? shards : (!batches.empty() ? batches : compressed);
  if (chosen.empty()) {
    reject(
        "there are no images in {} or below it. The accepted endings are {}, and .tar, .tar.gz or "
        ".zip for archives. For IDX data, a list or a pack, name the file itself.{}",
        folder.string(), join(image_extensions(), " "),
        left_out.total() > 0 ? " " + left_out.sentences().front() : "");
  }
  std::ranges::sort(chosen);
  return chosen;
}

/// Suggests what to do about a path that leads nowhere.
const char* remedy_for_missing(const std::string& path) {
  if (path.starts_with("/usr/share/datasets/fashion-mnist"))
    return "Install the package dataset-fashion-mnist, or name your own images.";
  if (as_valid_text(path) != path)
    return "The name is not UTF-8. If it comes from a recipe, save that as UTF-8.";
  return "Name a folder of images, a list, tar shards, a pack, or 'synthetic'.";
}

/// A few arrays that lie beside archives are taken for features of the images in those.
bool has_own_images(const SourcePart& folder) {
  for (int64_t i = 0; i < folder.paths->size(); ++i) {
    if (!is_array((*folder.paths)[i])) return true;
  }
  const Omissions left_out = folder.images->omissions();
  int64_t archives = 0;
  for (const Omission& each : left_out.kinds())
    archives += is_archive(each.example) ? each.count : 0;
  constexpr int64_t kMostArraysOfArchive = 8;
  return folder.paths->size() > kMostArraysOfArchive * archives;
}

void add_part(std::vector<SourcePart>& parts, SourcePart part) {
  constexpr size_t kMostIndexBytes = 1'000'000'000;
  size_t total = part.index_bytes;
  for (size_t i = 0; part.index_bytes > 0 && i < parts.size(); ++i) total += parts[i].index_bytes;
  if (total > kMostIndexBytes)
    reject(
        "reading these .tar.gz files in any order would take over 1 GB of memory. Turn them into "
        ".tar files with gunzip.");
  parts.push_back(std::move(part));
}

/// Appends the parts that `path` leads to: one, or several for a folder of shards or CIFAR files.
void open_into(std::vector<SourcePart>& parts, const fs::path& path, const Decoding& decoding) {
  std::error_code error;
  const auto status = fs::status(path, error);
  if (error) {
    reject("cannot open the data {}: {}. {}", path.string(), error.message(),
           remedy_for_missing(path.native()));
  }
  if (!is_directory(status)) return add_part(parts, open_file(path, decoding));
  SourcePart folder = open_folder(path, decoding);
  if (has_own_images(folder)) return parts.push_back(std::move(folder));
  for (const fs::path& file : archives_in(path, folder.images->omissions()))
    add_part(parts, open_file(file, decoding));
}

}  // namespace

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
      if (is_loose_image(path)) {
        loose.add(path.native());
      } else {
        open_into(parts, path, decoding);
      }
    }
  }
  Source stack =
      loose.size() == 1 && parts.empty() && is_array(loose[0]) ? open_npy_stack(loose[0]) : nullptr;
  if (stack) {
    parts.push_back({std::move(stack)});
  } else if (loose.size() > 0) {
    parts.push_back(open_loose(std::move(loose), decoding));
  }
  if (parts.empty()) reject("no data is named. Pass a folder of images.");
  Source dataset = join_parts(std::move(parts), decoding);
  if (dataset->size() == 0)
    reject("there are no images in {}. {}", describe_paths(paths),
           join(dataset->omissions().sentences(), " "));
  const std::string& pattern = decoding.hints.label_pattern;
  return pattern.empty() ? std::move(dataset) : with_labels_from_names(std::move(dataset), pattern);
}

std::vector<std::string> column_of(const Dataset& dataset, const std::string& paths,
                                   const std::string& heading, const Decoding& decoding) {
  // Images are matched by name, because the dataset may have left some rows out as masks.
  std::multimap<std::string, std::string> rows;
  std::istringstream each(paths);
  for (std::string text; std::getline(each, text, kPathSeparator);) {
    for (const fs::path& path : expand_pattern(text)) {
      if (!fs::is_regular_file(path) || has_image_extension(path.native()) ||
          read_start(path, 512).find('\0') != std::string::npos) {
        reject(
            "{} is not a list, so it has no column '{}'. Name a CSV file with the header "
            "path,label,{}.",
            path.string(), heading, heading);
      }
      for (auto& row : read_list_column(path, heading, decoding)) rows.insert(std::move(row));
    }
  }
  std::vector<std::string> cells;
  for (int64_t i = 0; i < dataset.size(); ++i) {
    const auto [row, end] = rows.equal_range(dataset.name(i));
    if (row == end) reject("{} changed while it was read. Try again.", describe_paths(paths));
    cells.push_back(std::move(row->second));
    rows.erase(row);
  }
  return cells;
}

}  // namespace passl
