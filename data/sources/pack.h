#pragma once

#include <filesystem>
#include <string_view>

#include "core/support/files.h"
#include "data/dataset.h"

/// A dataset as decoded pixels in one memory-mapped file (docs/formats.md).
namespace passl {

constexpr std::string_view kPackMagic = "PASSLPAK";

/// As a `reduce_to`: whatever a pack was made with, and no reduction of other files.
constexpr int kAnyReduction = -1;

/// Refuses one that was decoded with another `reduce_to`, since its pixels would differ.
std::unique_ptr<const Dataset> open_pack(const std::filesystem::path& path,
                                         const Decoding& decoding);

class PackWriter {
 public:
  /// `size_cap` is the most that a shorter side will be, or 0. `source` must outlive the writer.
  PackWriter(const std::filesystem::path& path, const Dataset& source, const Decoding& decoding,
             int size_cap);

  /// One or the other for each image, in order. One that is unreadable keeps its place and its
  /// reason, so that the pack gives the same batches as its source.
  void add(ImageView image);
  void add_unreadable(const std::string& reason);
  /// Returns the file's size.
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
