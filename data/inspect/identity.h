#pragma once

#include <span>
#include <string>

#include "data/dataset.h"

/// Knowing an image by its content, whatever its name, source or lossless format.
namespace passl {

/// A hash of an image's decoded pixels.
using ImageId = uint64_t;
constexpr ImageId kUnreadableId = 0;

/// Decodes each of those images.
std::vector<ImageId> identify(const Dataset& dataset, std::span<const int64_t> indices,
                              int threads);

/// `count` of the indices below `size`, evenly spread; or all of them, if there are no more.
std::vector<int64_t> spread_indices(int64_t size, int64_t count);

struct ContentDigest {
  std::string text;  // changes when a label does, or the pixels of an image among those checked
  std::vector<int64_t> unreadable{};  // among those
};

/// Checks all the images if that takes a few seconds, and otherwise a sample. `mean_bytes` is of a
/// decoded image.
ContentDigest content_digest(const Dataset& dataset, double mean_bytes, int threads);

/// Whether an earlier digest still holds. Images that were unreadable then may have been mended.
bool has_content(const Dataset& dataset, const std::string& digest, int threads);

}  // namespace passl
