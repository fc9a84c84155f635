// Finds the labels of a folder or a set of shards, from sidecars or from class folders.

#include <algorithm>
#include <set>
#include <span>

#include <fmt/core.h>

#include "core/support/text.h"
#include "data/index/path_words.h"
#include "data/index/tree.h"

namespace passl {
namespace {

/// Returns each image's label from its sidecar, or "" for an image without one. The result is empty
/// if the tree has no sidecars.
std::vector<std::string> labels_in_sidecars(const Tree& tree) {
  std::map<const Listing*, Listing::SidecarLabels> found;
  std::map<std::string, std::string, std::less<>> spare;
  bool has_any = false;
  for (const Listing* listing : tree.listings) {
    Listing::SidecarLabels& own = found[listing] = listing->sidecar_labels();
    has_any |= !own.of_image.empty() || !own.spare.empty();
    spare.merge(own.spare);
  }
  if (!has_any) return {};
  std::vector<std::string> labels;
  for (const TreeImage& image : tree.images) {
    const std::vector<std::string>& own = found[image.listing].of_image;
    std::string& label = labels.emplace_back(own.empty() ? "" : own[image.index]);
    if (!label.empty()) continue;
    const std::string path = image.path();
    auto apart = spare.find(stem_of(path));
    if (apart == spare.end()) apart = spare.find(key_of(path));
    if (apart != spare.end()) label = apart->second;
  }
  return labels;
}

/// Returns the name of the folder at `depth` in the path, or nothing if the path is not that deep.
std::optional<std::string_view> folder_at(std::string_view path, int depth) {
  for (; depth > 0; --depth) path.remove_prefix(path.find('/') + 1);
  const size_t end = path.find('/');
  return end == std::string_view::npos ? std::nullopt : std::optional(path.substr(0, end));
}

/// Whether all the images share one folder at `depth`, and lie in further folders within it.
bool share_a_wrapper(std::span<const TreeImage> images, int depth) {
  const std::string first = images.front().path();
  const auto is_wrapped = [&](const TreeImage& image) {
    const std::string path = image.path();
    return folder_at(path, depth) == folder_at(first, depth) && folder_at(path, depth + 1);
  };
  return is_wrapped(images.back()) && std::ranges::all_of(images, is_wrapped);
}

/// Returns the folders at `depth` if they are all named like splits, such as train and val, and
/// otherwise none.
std::set<std::string> splits_at(std::span<const TreeImage> images, int depth) {
  std::set<std::string> splits;
  bool has_training = false;
  for (const TreeImage& image : images) {
    const std::string folder(folder_at(image.path(), depth).value_or(""));
    if (!splits.insert(folder).second) continue;
    const bool trains = has_word(folder, {"train", "training", "trainval"});
    if (!trains && !has_word(folder, {"val", "valid", "validation", "test", "testing", "dev",
                                      "eval", "pred", "unlabeled", "unlabelled"}))
      return {};
    has_training |= trains;
  }
  return splits.size() > 1 && (has_training || splits.contains("test")) ? splits
                                                                        : std::set<std::string>{};
}

/// Takes the classes from the first level of folders that tells the images apart, not counting a
/// level of splits.
Labels labels_of_folders(std::span<const TreeImage> images, bool are_in_shards,
                         int reader_version) {
  int depth = 0;
  while ((are_in_shards || reader_version > 1) && share_a_wrapper(images, depth)) ++depth;
  const std::set<std::string> splits =
      reader_version > 1 ? splits_at(images, depth) : std::set<std::string>{};
  LabelMaker labels(reader_version);
  bool has_any = false;
  for (const TreeImage& image : images) {
    const std::string path = image.path();
    int own = depth;
    // Archives often unpack as train/train/cat, and a split may keep its images in images/.
    if (!splits.empty()) {
      do ++own;
      while (folder_at(path, own) &&
             (folder_at(path, own) == folder_at(path, depth) || folder_at(path, own) == "images"));
    }
    const std::optional<std::string_view> folder = folder_at(path, own);
    if (!folder && splits.empty())
      return {.obstacle = fmt::format("{} is in no class folder, and has no .cls file", path)};
    folder ? labels.add(*folder) : labels.add_unlabelled();
    has_any |= folder.has_value();
  }
  if (has_any) return labels.finish();
  return {.obstacle = fmt::format("its folders {} are splits, and have no class folders in them",
                                  join({splits.begin(), splits.end()}))};
}

}  // namespace

Labels tree_labels(const Tree& tree, int reader_version) {
  const std::vector<std::string> given = labels_in_sidecars(tree);
  const auto missing = std::ranges::count(given, "");
  if (given.empty() || 2 * missing > std::ssize(given)) {
    Labels by_folder = labels_of_folders(tree.images, tree.is_in_shards, reader_version);
    if (missing == std::ssize(given) || by_folder.classes.size() > 1) return by_folder;
  }
  LabelMaker labels(reader_version);
  for (const std::string& label : given) labels.add_cell(label);
  return labels.finish();
}

}  // namespace passl
