#include "data/inspect/identity.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <sstream>

#include <fmt/core.h>
#include <xxhash.h>

#include "core/support/threads.h"
#include "data/codecs/pixels.h"

namespace passl {
namespace {

template <class T>
uint64_t hash_of(std::span<const T> values, uint64_t seed) {
  return XXH3_64bits_withSeed(values.data(), values.size_bytes(), seed);
}

uint64_t content_of(ImageView image) {
  const std::array<int64_t, 6> form{image.size.height,
                                    image.size.width,
                                    image.type.channels,
                                    static_cast<int64_t>(image.type.depth),
                                    image.type.has_alpha ? 1 : 0,
                                    image.type.no_data};
  uint64_t hash = hash_of<int64_t>(form, 0);
  for (int y = 0; y < image.size.height; ++y) hash = hash_of(image.row(y), hash);
  return std::max<uint64_t>(hash, 1);
}

/// The digest's text is "COUNT HASH", followed by the indices of the sampled images that the hash
/// leaves out. Those are `skipped` if it is given, and otherwise the unreadable ones.
ContentDigest digest_of(const Dataset& dataset, int64_t count, const std::set<int64_t>* skipped,
                        int threads) {
  const Labels labels = dataset.labels();
  uint64_t hash = hash_of<int32_t>(labels.of_image, 0);
  for (const std::string& name : labels.classes) hash = hash_of<char>(class_key(name), hash);
  const std::vector<int64_t> indices = spread_indices(dataset.size(), count);
  std::vector<ImageId> ids = identify(dataset, indices, threads);
  std::vector<int64_t> left_out;
  for (size_t i = 0; i < ids.size(); ++i) {
    if (skipped != nullptr ? !skipped->contains(indices[i]) : ids[i] != kUnreadableId) continue;
    ids[i] = kUnreadableId;
    left_out.push_back(indices[i]);
  }
  std::string text = fmt::format("{} {:016x}", ids.size(), hash_of<ImageId>(ids, hash));
  for (const int64_t index : left_out) text += fmt::format(" {}", index);
  return {text, left_out};
}

}  // namespace

ImageId id_of(ImageView image) {
  thread_local Image converted;
  // The same picture may be stored as grey, as RGB, or with an alpha channel that hides nothing.
  if (image.type.depth == Depth::u8 && (image.type.colors() == 1 || image.type.colors() == 3))
    image = conform(image, {}, converted);
  uint64_t hash = image.size.width;
  for (int y = 0; y < image.size.height; ++y) hash = hash_of(image.row(y), hash);
  return std::max<ImageId>(hash, 1);
}

std::vector<ImageId> identify(const Dataset& dataset, std::span<const int64_t> indices,
                              int threads) {
  std::vector<ImageId> ids(indices.size());
  std::ranges::transform(identify_exactly(dataset, indices, threads), ids.begin(), &Identity::id);
  return ids;
}

std::vector<Identity> identify_exactly(const Dataset& dataset, std::span<const int64_t> indices,
                                       int threads) {
  std::vector<Identity> ids(indices.size());
  run_on_threads(std::ssize(ids), threads, [&](int64_t i) {
    thread_local Image buffer;
    try {
      const ImageView image = dataset.fetch(indices[i], {}, buffer).pixels;
      ids[i] = {.id = id_of(image), .content = content_of(image)};
    } catch (const BadImage&) {
      ids[i] = {};  // it is reported when its pixels are needed
    }
  });
  return ids;
}

std::vector<int64_t> spread_indices(int64_t size, int64_t count) {
  std::vector<int64_t> indices(std::min(size, count));
  for (int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = i * size / std::ssize(indices);
  return indices;
}

ContentDigest content_digest(const Dataset& dataset, double mean_bytes, int threads) {
  constexpr int64_t kMostImages = 100'000;
  constexpr double kMostBytes = 2e9;
  constexpr int64_t kSampleOfLargeSet = 256;
  const auto affordable =
      static_cast<int64_t>(std::max(32.0, kMostBytes / std::max(mean_bytes, 1.0)));
  return digest_of(
      dataset, dataset.size() <= kMostImages ? affordable : std::min(affordable, kSampleOfLargeSet),
      nullptr, threads);
}

bool has_content(const Dataset& dataset, const std::string& digest, int threads) {
  std::istringstream words(digest);
  int64_t count = 0;
  std::string hash;
  words >> count >> hash;
  const std::set<int64_t> skipped{std::istream_iterator<int64_t>(words), {}};
  return count > 0 && digest_of(dataset, count, &skipped, threads).text == digest;
}

}  // namespace passl
