#include "data/index/masks.h"

#include <map>
#include <optional>
#include <set>

#include "data/index/path_words.h"

namespace passl {
namespace {

constexpr std::string_view kSeparators = "_-. ";

bool is_mask_word(std::string_view word) {
  return is_any_of(word, {"mask", "masks", "seg", "segs", "segmentation", "segmentations", "label",
                          "labels", "labelids", "gt", "annotation", "annotations"});
}

bool is_image_word(std::string_view word) {
  return is_any_of(word, {"image", "images", "img", "imgs", "jpegimages", "input", "inputs", "rgb",
                          "sat", "raw", "original", "originals", "frames", "scans"});
}

/// Returns the path without a final word that `is_suffix` accepts: "x" for "x_mask.png" or
/// "x_mask_2.png". Returns nothing if the name has no such word.
std::optional<std::string_view> before_suffix(std::string_view path,
                                              bool (*is_suffix)(std::string_view)) {
  const size_t name = path.rfind('/') + 1;
  std::string_view stem = stem_of(path);
  stem = stem.substr(0, stem.find_last_not_of("0123456789_") + 1);
  const size_t last = stem.find_last_of(kSeparators);
  if (last == std::string_view::npos || last < name) return std::nullopt;
  const std::vector<std::string> words = words_in(stem.substr(last));
  return words.size() == 1 && is_suffix(words[0]) ? std::optional(stem.substr(0, last))
                                                  : std::nullopt;
}

/// Whether a folder holds masks. A class may be called "masks" too, so most names count only if a
/// sibling folder is named like one of images.
bool holds_masks(const std::string& folder, const std::set<std::string>& siblings) {
  std::vector<std::string> words = words_in(folder);
  std::string joined;
  for (const std::string& word : words) joined += word;
  if (is_any_of(joined, {"groundtruth", "segmentationclass", "segmentationclassaug",
                         "segmentationobject", "gtfine", "gtcoarse", "trimaps", "labelstr"}))
    return true;
  if (std::erase_if(words, is_mask_word) == 0) return false;
  return std::ranges::any_of(siblings, [&](const std::string& sibling) {
    const std::vector<std::string> sibling_words = words_in(sibling);
    return std::ranges::none_of(sibling_words, is_mask_word) &&
           (std::ranges::any_of(sibling_words, is_image_word) ||
            (sibling_words == words && has_word(sibling, {"train", "val", "valid", "test"})));
  });
}

/// Returns the folders that hold masks, and all folders below them, as paths with a final slash.
std::set<std::string, std::less<>> mask_folders(const std::set<std::string>& folders) {
  std::map<std::string, std::set<std::string>> children;
  for (const std::string& folder : folders) {
    for (size_t start = 0, end = 0; (end = folder.find('/', start)) != std::string::npos;
         start = end + 1)
      children[folder.substr(0, start)].insert(folder.substr(start, end - start));
  }
  std::set<std::string, std::less<>> found;
  for (const auto& [parent, names] : children) {
    for (const std::string& name : names) {
      if (found.contains(parent) || (names.size() > 1 && holds_masks(name, names)))
        found.insert(parent + name + "/");
    }
  }
  return found;
}

}  // namespace

std::vector<int64_t> find_masks(int64_t count, const std::function<std::string(int64_t)>& path_of) {
  std::set<std::string> folders;
  // For each name like x_mask.png, this maps "x" to whether there is an image of that name.
  std::map<std::string, bool, std::less<>> has_image;
  std::string last_folder = "/";
  for (int64_t i = 0; i < count; ++i) {
    const std::string path = path_of(i);
    if (const auto folder = std::string_view(path).substr(0, path.rfind('/') + 1);
        folder != last_folder)
      folders.insert(last_folder = folder);
    if (const auto base = before_suffix(path, is_mask_word)) has_image.emplace(*base, false);
  }
  const auto folders_of_masks = mask_folders(folders);
  if (folders_of_masks.empty() && has_image.empty()) return {};

  for (int64_t i = 0; i < count && !has_image.empty(); ++i) {
    const std::string path = path_of(i);
    for (const std::string_view base :
         {stem_of(path), before_suffix(path, is_image_word).value_or("")}) {
      if (const auto found = has_image.find(base); found != has_image.end()) found->second = true;
    }
  }
  std::vector<int64_t> masks;
  for (int64_t i = 0; i < count; ++i) {
    const std::string path = path_of(i);
    const auto base = before_suffix(path, is_mask_word);
    if ((base && has_image.find(*base)->second) ||
        folders_of_masks.contains(path.substr(0, path.rfind('/') + 1)))
      masks.push_back(i);
  }
  return std::ssize(masks) < count ? masks : std::vector<int64_t>{};
}

}  // namespace passl
