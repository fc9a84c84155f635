#pragma once

#include <filesystem>
#include <string_view>

#include "data/dataset.h"
#include "data/index/tree.h"

/// The kinds of dataset behind open_dataset, and what they share.
namespace passl {

using Source = std::unique_ptr<const Dataset>;

/// What one of a dataset's paths leads to.
struct SourcePart {
  enum Kind : uint8_t { labelled_by_itself, folder, shard };

  Source images;
  const NameTable* paths = nullptr;  // within `images`, if those are files
  const Listing* listing = nullptr;  // likewise, for a folder or a shard
  Kind kind = labelled_by_itself;
};

/// Every image below `root`, in byte order of their paths.
SourcePart open_folder(const std::filesystem::path& root, const Decoding& decoding);

/// A text file with a path on each line, alone or in a table.
SourcePart open_list(const std::filesystem::path& path, const Decoding& decoding);

/// Every image in a tar file.
SourcePart open_tar(const std::filesystem::path& path, const Decoding& decoding);

/// MNIST's format, gzipped or not. Labels are looked for beside it.
Source open_idx(const std::filesystem::path& path);

/// One of the binary files of CIFAR-10 or CIFAR-100.
Source open_cifar(const std::filesystem::path& path);

/// Noise images of 224 px.
Source make_synthetic(int64_t count);

/// One after another, without masks, and with classes matched by name. All the shards count as one
/// tree, and so do all the folders.
Source join_parts(std::vector<SourcePart> parts, const Decoding& decoding);

/// A stretch of a file, or by default all of it. The bytes last until this thread's next call.
/// Throws BadImage.
std::string_view read_encoded(const std::string& path, int64_t offset = 0, int64_t size = -1);

}  // namespace passl
