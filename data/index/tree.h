#pragma once

#include <optional>
#include <vector>

#include "data/dataset.h"
#include "data/index/name_table.h"

/// Which of a tree's files are its images, and what their labels are. A tree is a folder, or tar
/// shards as if they were unpacked into one, and the rules are the same for both.
namespace passl {

/// The endings that mark a file as an image.
const std::vector<std::string>& image_extensions();
bool has_image_extension(std::string_view name);
/// Hidden, or left by an operating system.
bool is_litter(std::string_view name);

/// Whether that is one of WebDataset's .cls or .json files, which may hold a label.
bool is_sidecar(std::string_view path);
/// Empty if it holds none.
std::string label_in_sidecar(std::string_view path, std::string_view content);

/// A folder or one shard.
class Listing {
 public:
  /// `place` goes before a path to make its name: "folder/" or "shard.tar#".
  Listing(std::string place, int reader_version)
      : place_(std::move(place)), reader_version_(reader_version) {}

  /// For each file in turn. Returns whether it is an image. A sidecar in a shard comes with its
  /// label, and one in a folder is read when the labels are wanted.
  bool add(std::string_view path, std::optional<std::string_view> label = std::nullopt);

  const std::string& place() const { return place_; }
  const NameTable& images() const { return images_; }
  const Omissions& omissions() const { return omissions_; }

  struct SidecarLabels {
    std::vector<std::string> of_image;  // empty if there are no sidecars
    std::map<std::string, std::string, std::less<>>
        spare;  // by stem: those that lie apart from any image
  };
  SidecarLabels sidecar_labels() const;

 private:
  struct Sidecar {
    std::string path;
    std::optional<std::string> label;
    int64_t images_before;
  };

  std::vector<Sidecar> sidecars_with_labels() const;

  std::string place_;
  int reader_version_;
  NameTable images_;
  std::vector<Sidecar> sidecars_;
  Omissions omissions_;
};

/// An image of a tree.
struct TreeImage {
  const Listing* listing;
  int64_t index;

  std::string path() const { return listing->images()[index]; }
};

struct Tree {
  std::vector<const Listing*> listings{};  // also those without images, which may have sidecars
  std::vector<TreeImage> images{};
  bool is_in_shards = false;
};

/// By the images' sidecars if they have those, and otherwise by their class folders.
Labels tree_labels(const Tree& tree, int reader_version);

}  // namespace passl
