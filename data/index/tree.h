#pragma once

#include <optional>
#include <vector>

#include "data/dataset.h"
#include "data/index/name_table.h"

/// Decides which of a tree's files are images, and what their labels are. A tree is a folder, or a
/// set of tar shards treated as if they were unpacked into one. The rules are the same for both.
namespace passl {

/// The endings that mark a file as an image.
const std::vector<std::string>& image_extensions();
bool has_image_extension(std::string_view name);
/// Whether the ending is one of the first few, up to .pgm, which are all that the first reader
/// knew.
bool has_common_extension(std::string_view name);
/// Whether the name has no ending that is a word, as IM0001 and 1.2.840.113 have none.
bool has_no_ending(std::string_view path);
/// These two go by the ending: .npy, and those of tar and zip files.
bool is_array(std::string_view path);
bool is_archive(std::string_view path);
/// Whether a file or folder is hidden, or was left by an operating system.
bool is_hidden_or_system(std::string_view name);

/// Whether the path is a sidecar: one of WebDataset's .cls or .json files, which may hold a label.
bool is_sidecar(std::string_view path);
/// Returns the label in a sidecar's content, or "" if it holds none.
std::string label_in_sidecar(std::string_view path, std::string_view content);

/// Decides which of a tree's files are images. Those without an ending are, if the first few of
/// them include a DICOM file.
class ImageKinds {
 public:
  /// Returns up to that many bytes from the start of a file. It may throw BadImage.
  using ReadStart = std::function<std::string_view(int64_t bytes)>;

  /// Call this for every file of the tree first.
  void observe(std::string_view path, const ReadStart& read_start);
  bool includes(std::string_view path, int reader_version) const;

 private:
  int64_t without_ending_ = 0;
  bool has_bare_dicom_ = false;
};

/// The files of one folder or one shard, sorted into images, sidecars and omissions.
class Listing {
 public:
  /// `place` is the prefix that makes a path into an image's full name: "folder/" or "shard.tar#".
  Listing(std::string place, int reader_version, ImageKinds kinds)
      : place_(std::move(place)), reader_version_(reader_version), kinds_(kinds) {}

  /// Adds the next file, and returns whether it is an image. A sidecar in a shard is added with its
  /// `label`. One in a folder is added without, and is read only when labels are needed.
  bool add(std::string_view path, std::optional<std::string_view> label = std::nullopt);

  const std::string& place() const { return place_; }
  const NameTable& images() const { return images_; }
  const Omissions& omissions() const { return omissions_; }

  struct SidecarLabels {
    std::vector<std::string> of_image;  // empty if there are no sidecars
    /// The labels of the sidecars that are not next to their image, by the stem of their path.
    std::map<std::string, std::string, std::less<>> spare;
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
  ImageKinds kinds_;
  NameTable images_;
  std::vector<Sidecar> sidecars_;
  Omissions omissions_;
};

/// One image of a tree, as an index into its listing.
struct TreeImage {
  const Listing* listing;
  int64_t index;

  std::string path() const { return listing->images()[index]; }
};

struct Tree {
  std::vector<const Listing*> listings{};  // those without images too, for their sidecars
  std::vector<TreeImage> images{};
  bool is_in_shards = false;
};

/// Takes the labels from sidecars if at least half the images have one. Otherwise it takes them
/// from class folders, and falls back on the sidecars if the folders give under two classes.
Labels tree_labels(const Tree& tree, int reader_version);

}  // namespace passl
