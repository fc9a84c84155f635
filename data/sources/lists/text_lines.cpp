#include "data/sources/lists/text_lines.h"

#include "core/support/error.h"
#include "core/support/files.h"

namespace passl {

TextLines::TextLines(const std::filesystem::path& path)
    : path_(path), file_(path, std::ios::binary) {
  if (!file_) reject("cannot read {}: {}", path.string(), last_system_error());
}

bool TextLines::next(std::string_view& line) {
  constexpr size_t kLongestLine = 1 << 20;
  if (start_ >= chunk_.size()) {
    const bool has_more = static_cast<bool>(std::getline(file_, chunk_));
    if (file_.bad()) reject("cannot read {}: {}", path_.string(), last_system_error());
    if (!has_more) return false;
    start_ = 0;
  }
  line = std::string_view(chunk_).substr(start_, chunk_.find('\r', start_) - start_);
  start_ += line.size() + 1;
  ++number_;
  if (line.find('\0') != std::string_view::npos) {
    reject(
        "{}:{}: the line holds a zero byte, so this is not a list in UTF-8. If it is UTF-16, as "
        "PowerShell's > and Excel's \"Unicode Text\" write, save it as UTF-8 or convert it with "
        "iconv -f UTF-16 -t UTF-8. Otherwise name a folder of images, tar shards or a pack.",
        path_.string(), number_);
  }
  if (line.size() > kLongestLine) {
    reject("{}:{}: the line is over a million letters long, so this is no list of images.",
           path_.string(), number_);
  }
  return true;
}

}  // namespace passl
