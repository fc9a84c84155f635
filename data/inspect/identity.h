#pragma once

#include <span>
#include <string>

#include "data/dataset.h"

/// Identifies images by their pixels, whatever their names, sources or lossless formats.
namespace passl {

/// A hash of an image's decoded pixels.
using ImageId = uint64_t;
constexpr ImageId kUnreadableId = 0;

ImageId id_of(ImageView image);

/// Decodes the images at `indices`, and returns their ids in the same order.
std::vector<ImageId> identify(const Dataset& dataset, std::span<const int64_t> indices,
                              int threads);

struct Identity {
  ImageId id = kUnreadableId;
  /// A hash of the decoded pixels exactly as they are, with their size and type. Unlike `id`, it
  /// tells a grey image from the same picture in RGB. It is 0 for an unreadable image.
  uint64_t content = 0;
};

/// Does what `identify` does, and also hashes each image's exact content.
std::vector<Identity> identify_exactly(const Dataset& dataset, std::span<const int64_t> indices,
                                       int threads);

/// Returns `count` evenly spread indices below `size`, or all of them if `count` is at least
/// `size`.
std::vector<int64_t> spread_indices(int64_t size, int64_t count);

/// A summary of a dataset's content, by which a resumed run notices that its data has changed.
struct ContentDigest {
  /// This changes when any label does, or when the pixels of a checked image do.
  std::string text;
  std::vector<int64_t> unreadable{};  // the checked images that could not be read
};

/// Digests all the images if that takes only a few seconds, and otherwise a sample. `mean_bytes` is
/// the mean size of a decoded image.
ContentDigest content_digest(const Dataset& dataset, double mean_bytes, int threads);

/// Whether an earlier digest still matches. Images that were unreadable then are ignored, so that
/// they can be repaired.
bool has_content(const Dataset& dataset, const std::string& digest, int threads);

}  // namespace passl
