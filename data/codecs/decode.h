#pragma once

#include <functional>
#include <string_view>

#include "data/hints.h"
#include "data/image.h"

/// Turns the bytes of an image file into pixels.
namespace passl {

/// A file whose header claims more than these limits is refused before any memory is allocated for
/// it.
constexpr int64_t kMostPixels = int64_t{1} << 28U;
constexpr int64_t kMostDecodedBytes = int64_t{1} << 31U;
constexpr int kMostChannels = 512;

/// The version of the rules by which files become images and labels. A run keeps the version that
/// it began with, because another could give it different pixels. CHANGELOG.md lists the
/// differences.
constexpr int kReaderVersion = 2;

/// The settings that decide which images a source has, and which pixels they decode to.
struct Decoding {
  /// If this is not 0, JPEG files are decoded at a half, a quarter or an eighth of their size, as
  /// long as their shorter side keeps at least this many pixels.
  int reduce_to = 0;
  /// Whether files that are named like segmentation masks count as images.
  bool takes_masks = false;
  int version = kReaderVersion;
  /// Whether a DICOM image is mapped to [0, 1] by its own window. Otherwise it keeps its rescaled
  /// values, such as Hounsfield units.
  bool applies_windows = true;
  DataHints hints{};

  auto operator<=>(const Decoding&) const = default;
};

/// A function that is given an image's size and returns the part that is needed. An empty function
/// asks for the whole image.
using Demand = std::function<Box(Size)>;

/// Decodes a file into `buffer`, and recognises its format by its content. The result is upright,
/// has the file's own channels and depth, and covers at least the demanded part. Throws BadImage.
Picture decode_picture(std::string_view file, const Decoding& decoding, const Demand& demand,
                       Image& buffer);

}  // namespace passl
