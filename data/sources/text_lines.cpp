#include "data/sources/text_lines.h"

#include <algorithm>
#include <utility>

#include <iconv.h>

#include "core/support/error.h"
#include "core/support/files.h"

namespace passl {

std::string to_utf8(std::string_view text, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return "";
  std::string result(3 * text.size(), '\0');
  char* in = const_cast<char*>(text.data());
  char* out = result.data();
  size_t in_left = text.size();
  size_t out_left = result.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  result.resize(in_left == 0 ? result.size() - out_left : 0);
  return result;
}

TextLines::TextLines(const std::filesystem::path& path)
    : path_(path), file_(path, std::ios::binary) {
  if (!file_) reject("cannot read {}: {}", path.string(), last_system_error());
  refill();
  if (buffer_.starts_with("\xFF\xFE") || buffer_.starts_with("\xFE\xFF")) {
    buffer_ = to_utf8(read_file(path), "UTF-16");
    file_.close();
    if (buffer_.empty()) reject("{} is not valid UTF-16. Save it as UTF-8.", path.string());
  }
  if (buffer_.starts_with("\xEF\xBB\xBF")) start_ = 3;
}

bool TextLines::refill() {
  constexpr size_t kChunk = 1 << 20;
  buffer_.erase(0, std::exchange(start_, 0));
  if (buffer_.size() > kChunk) {
    reject("{}:{}: the line is over a million letters long, so this is no list of images.",
           path_.string(), number_ + 1);
  }
  const size_t had = buffer_.size();
  buffer_.resize(had + kChunk);
  file_.read(&buffer_[had], kChunk);
  if (file_.bad()) reject("cannot read {}: {}", path_.string(), last_system_error());
  buffer_.resize(had + file_.gcount());
  return buffer_.size() > had;
}

bool TextLines::next(std::string_view& line) {
  const auto find_end = [&] {
    return static_cast<size_t>(std::find_if(buffer_.begin() + start_, buffer_.end(),
                                            [](char c) { return c == '\n' || c == '\r'; }) -
                               buffer_.begin());
  };
  if (start_ == buffer_.size() && !refill()) return false;
  if (std::exchange(after_return_, false) && buffer_[start_] == '\n') {
    ++start_;
    return next(line);
  }
  size_t end = find_end();
  for (bool has_more = true; end == buffer_.size() && has_more; end = find_end())
    has_more = refill();
  line = std::string_view(buffer_).substr(start_, end - start_);
  after_return_ = end < buffer_.size() && buffer_[end] == '\r';
  start_ = std::min(end + 1, buffer_.size());
  ++number_;
  return true;
}

}  // namespace passl
