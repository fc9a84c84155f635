#pragma once

#include <functional>
#include <string_view>

#include "data/image.h"

namespace passl {

/// A file whose header claims more is refused before any memory is set aside for it.
constexpr int64_t kMostPixels = int64_t{1} << 28U;
constexpr int64_t kMostDecodedBytes = int64_t{1} << 31U;
constexpr int kMostChannels = 512;

/// The rules by which files become images and labels. A run keeps the version that it began with,
/// since another would give it other pixels. CHANGELOG.md has the differences.
constexpr int kReaderVersion = 2;

struct Decoding {
  /// If not 0, JPEG files are decoded at a half, a quarter or an eighth of their size, so long as
  /// that leaves their shorter side this many pixels.
  int reduce_to = 0;
  /// Whether files that are named like segmentation masks count as images.
  bool takes_masks = false;
  int version = kReaderVersion;

  auto operator<=>(const Decoding&) const = default;
};

/// Given an image's size, says which part of it is needed. An empty one needs it all.
using Demand = std::function<Box(Size)>;

/// Decodes by content, not by name, into `buffer`: upright, and with the file's own channels and
/// depth. The result covers at least what was demanded. Throws BadImage.
Picture decode_picture(std::string_view file, const Decoding& decoding, const Demand& demand,
                       Image& buffer);

/// All of it, as 8-bit RGB.
void decode_image(std::string_view file, Image& image);

}  // namespace passl
