#pragma once

#include <filesystem>
#include <string_view>

#include "core/support/files.h"
#include "data/dataset.h"

/// Reads and writes packs. A pack holds a dataset's decoded pixels in one file, which is
/// memory-mapped. docs/formats.md describes the format.
namespace passl {

constexpr std::string_view kPackMagic = "PASSLPAK";

/// This value of Decoding::reduce_to accepts a pack that was made with any reduction, and does not
/// reduce other files.
constexpr int kAnyReduction = -1;

/// Refuses a pack that was made with another `reduce_to`, because its pixels would differ.
std::unique_ptr<const Dataset> open_pack(const std::filesystem::path& path,
                                         const Decoding& decoding);

class PackWriter {
 public:
  /// `size_cap` is the limit that the caller applies to each image's shorter side, or 0 for none.
  /// `source` must outlive the writer.
  PackWriter(const std::filesystem::path& path, const Dataset& source, Decoding decoding,
             int size_cap);

  /// Call one of these two for each image of the source, in order. An unreadable image keeps its
  /// index and its reason, so that the pack gives the same batches as its source.
  void add(ImageView image);
  void add_unreadable(const std::string& reason);
  /// Writes the index and moves the file into place. Returns the file's size.
  int64_t commit();

 private:
  void write(std::span<const std::byte> bytes);

  AtomicFile file_;
  const Dataset& source_;
  Decoding decoding_;
  int size_cap_;
  Labels labels_;
  std::string entries_;
  std::string texts_;
  uint64_t length_ = 0;
  int64_t count_ = 0;
};

}  // namespace passl
