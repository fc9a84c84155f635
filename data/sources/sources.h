#pragma once

#include <filesystem>
#include <string_view>

#include "data/dataset.h"
#include "data/index/tree.h"

/// Opens each kind of source that `open_dataset` accepts.
namespace passl {

using Source = std::unique_ptr<const Dataset>;

/// The images that one of a dataset's paths leads to.
struct SourcePart {
  enum Kind : uint8_t { labelled_by_itself, folder, shard };

  Source images;
  /// The images' paths, which `images` owns. It is null if the images are not files.
  const NameTable* paths = nullptr;
  /// The listing of a folder or a shard, which `images` owns. It is null for other sources.
  const Listing* listing = nullptr;
  Kind kind = labelled_by_itself;
  size_t index_bytes = 0;  // of memory, for reading a compressed stream in any order
};

/// Opens every image below `root`, in the byte order of their paths.
SourcePart open_folder(const std::filesystem::path& root, const Decoding& decoding);

/// Opens a text file that has a path on each line, alone or in a table.
SourcePart open_list(const std::filesystem::path& path, const Decoding& decoding);

/// Returns the name of each image of a list, with its cell in the column that has this heading.
/// Throws InputError if the list has no such column.
std::vector<std::pair<std::string, std::string>> read_list_column(const std::filesystem::path& path,
                                                                  const std::string& heading,
                                                                  const Decoding& decoding);

/// These three open every image in an archive.
SourcePart open_tar(const std::filesystem::path& path, const Decoding& decoding);

SourcePart open_gzipped_tar(const std::filesystem::path& path, const Decoding& decoding);
SourcePart open_zip(const std::filesystem::path& path, const Decoding& decoding);

/// Opens a .npy file that holds many images. Returns null if it holds one.
Source open_npy_stack(const std::filesystem::path& path);

/// Opens an images file in MNIST's format, gzipped or not. Its labels are in a file beside it.
Source open_idx(const std::filesystem::path& path);

/// Opens one of the binary files of CIFAR-10 or CIFAR-100.
Source open_cifar(const std::filesystem::path& path);

/// Makes `count` images of random bytes, each 224 pixels square.
Source make_synthetic(int64_t count);

/// Concatenates the parts, leaves out segmentation masks, and matches classes by name. All the
/// shards count as one tree, and so do all the folders.
Source join_parts(std::vector<SourcePart> parts, const Decoding& decoding);

/// Replaces the labels with what `pattern` finds in the name of each image's file: its first group,
/// or else all that it matches. Throws InputError if it is no regular expression.
Source with_labels_from_names(Source images, const std::string& pattern);

/// Reads `size` bytes of a file from `offset`, or by default the whole file. The bytes stay valid
/// until this thread's next call. Throws BadImage.
std::string_view read_encoded(const std::string& path, int64_t offset = 0, int64_t size = -1);

}  // namespace passl
