#include "data/sources/archives/gzip_file.h"

#include <algorithm>
#include <span>

#include <zlib.h>

#include "data/sources/sources.h"

namespace passl {
namespace {

constexpr int64_t kGzipBlock = 1 << 16;

constexpr size_t kMostMarks = 4096;

}  // namespace

/// A position in the inflated bytes. It holds no input between calls, so a copy is small.
class GzipFile::Cursor {
 public:
  explicit Cursor(std::string path) : path_(std::move(path)) {
    if (inflateInit2(&stream_, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  Cursor(const Cursor& other)
      : path_(other.path_),
        consumed_(other.consumed_),
        position_(other.position_),
        is_between_members_(other.is_between_members_) {
    if (inflateCopy(&stream_, const_cast<z_stream*>(&other.stream_)) != Z_OK)
      throw std::bad_alloc();
  }
  Cursor& operator=(const Cursor&) = delete;
  ~Cursor() { inflateEnd(&stream_); }

  int64_t position() const { return position_; }

  /// Fills `bytes` unless the file ends first, and returns how many it wrote.
  size_t read(std::span<char> bytes) {
    stream_.next_out = reinterpret_cast<Bytef*>(bytes.data());
    stream_.avail_out = bytes.size();
    while (stream_.avail_out > 0) {
      const std::string_view input = read_encoded(path_, consumed_, kGzipBlock);
      // Several gzip members may follow each other, and a tape's zeros may follow the last.
      if (is_between_members_ && (input.empty() || input.front() == '\0')) break;
      stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
      stream_.avail_in = input.size();
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_STREAM_END)
        throw BadImage(input.empty() ? "it is cut short" : "its compressed bytes are wrong");
      consumed_ += std::ssize(input) - stream_.avail_in;
      is_between_members_ = status == Z_STREAM_END;
      if (is_between_members_) inflateReset(&stream_);
    }
    const size_t count = bytes.size() - stream_.avail_out;
    position_ += static_cast<int64_t>(count);
    return count;
  }

 private:
  std::string path_;
  z_stream stream_{};
  int64_t consumed_ = 0;
  int64_t position_ = 0;
  bool is_between_members_ = false;
};

GzipFile::GzipFile(const std::filesystem::path& path)
    : first_pass_(std::make_unique<Cursor>(path)), block_(kGzipBlock) {}

GzipFile::~GzipFile() = default;

std::string_view GzipFile::next_block() {
  if (marks_.size() == kMostMarks) {
    for (size_t i = 1; i < kMostMarks / 2; ++i) marks_[i] = std::move(marks_[2 * i]);
    marks_.resize(kMostMarks / 2);
    interval_ *= 2;
  }
  if (first_pass_->position() == interval_ * std::ssize(marks_))
    marks_.push_back(std::make_unique<const Cursor>(*first_pass_));
  return {block_.data(), first_pass_->read(block_)};
}

std::string_view GzipFile::read_at(int64_t offset, int64_t size) const {
  thread_local std::vector<char> bytes;
  Cursor cursor(*marks_[std::min(offset / interval_, std::ssize(marks_) - 1)]);
  bytes.resize(std::max({std::ssize(bytes), size, kFirstInterval}));
  while (cursor.position() < offset) {
    if (cursor.read(std::span(bytes).first(std::min(kFirstInterval, offset - cursor.position()))) ==
        0)
      throw BadImage("the archive is cut short");
  }
  return {bytes.data(), cursor.read(std::span(bytes).first(size))};
}

}  // namespace passl
