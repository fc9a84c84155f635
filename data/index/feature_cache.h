#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/support/files.h"

/// Keeps images' features on disk, so that a model need not encode the same image twice.
namespace passl {

/// One model's features, in a folder of the user's cache that nobody else may read. A row is found
/// by its image's content, and has a checksum. Each `commit` adds a file that never changes, so any
/// number of processes may share the folder. No failure here is an error, since features can always
/// be extracted again.
class FeatureCache {
 public:
  /// `note` is the Tally's record of the image.
  using Sink = std::function<void(int64_t index, std::span<const float> features, uint16_t note)>;

  /// `model` must spell out everything besides the image that the features depend on. The files of
  /// all models together are kept within `limit_bytes`.
  FeatureCache(const std::string& model, int64_t columns, size_t limit_bytes);

  /// Whether there is a folder to use, and the limit has room for this many rows.
  bool can_hold(int64_t rows) const;

  /// Calls `sink` once for each of `contents` that has a row, in no particular order.
  void find(std::span<const uint64_t> contents, const Sink& sink) const;

  void add(uint64_t content, std::span<const float> features, uint16_t note);
  /// Publishes the added rows, except those of the `withdrawn` contents. It then removes the files
  /// that were used longest ago, until the rest are within the limit.
  void commit(const std::set<uint64_t>& withdrawn = {});

 private:
  /// A file holds its rows of fp32 features, and then one of these for each row.
  struct Entry {
    uint64_t content = 0;
    uint64_t note = 0;
    uint64_t checksum = 0;
  };

  size_t bytes_for_each_row() const { return columns_ * sizeof(float) + sizeof(Entry); }
  uint64_t checksum_of(const Entry& entry, std::span<const float> features) const;
  void trim() const;

  std::filesystem::path folder_;  // empty if there is none, or after a failure to write
  uint64_t model_;
  int64_t columns_;
  size_t limit_bytes_;
  std::unique_ptr<AtomicFile> file_;
  std::vector<Entry> added_;
};

}  // namespace passl
