#pragma once

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

/// Reads any part of a gzipped file without unpacking it.
namespace passl {

/// A gzip stream can only be inflated from its start. So the file is read through once, and a copy
/// of zlib's state is kept at intervals, from which later reads go on. Nothing is written to disk.
/// Every member function throws BadImage.
class GzipFile {
 public:
  explicit GzipFile(const std::filesystem::path& path);
  GzipFile(const GzipFile&) = delete;
  GzipFile& operator=(const GzipFile&) = delete;
  ~GzipFile();

  /// Returns the next bytes of the first pass, or none at the end. They stay valid until the next
  /// call.
  std::string_view next_block();

  /// Returns bytes that the first pass has been through. Once that has ended, any thread may call
  /// it, and the bytes stay valid until the thread's next call.
  std::string_view read_at(int64_t offset, int64_t size) const;

  size_t memory_bytes() const { return marks_.size() * kBytesOfMark; }

 private:
  class Cursor;
  static constexpr int64_t kFirstInterval = 1 << 18;  // a whole number of blocks
  static constexpr size_t kBytesOfMark = 40'000;      // zlib's state and window

  std::unique_ptr<Cursor> first_pass_;
  std::vector<char> block_;
  std::vector<std::unique_ptr<const Cursor>> marks_;  // one for every `interval_` bytes
  int64_t interval_ = kFirstInterval;
};

}  // namespace passl
