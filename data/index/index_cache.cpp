#include "data/index/index_cache.h"

#include <cstdlib>
#include <ctime>
#include <fstream>

#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/random.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

/// Raise this whenever the content or the format of an index changes.
constexpr std::string_view kIndexVersion = "2";
constexpr int64_t kFewestImages = 256;

std::string checksum(std::string_view text) {
  return std::to_string(crc32_z(0, reinterpret_cast<const Bytef*>(text.data()), text.size()));
}

/// Summarises a file's state. The status-change time is included because programs can set the
/// modification time back.
std::string stamp_of(const struct stat& s) {
  return fmt::format("{} {} {}.{} {}.{}", s.st_ino, s.st_size, s.st_mtim.tv_sec, s.st_mtim.tv_nsec,
                     s.st_ctim.tv_sec, s.st_ctim.tv_nsec);
}

}  // namespace

std::string_view take_field(std::string_view& rest) {
  const std::string_view field = rest.substr(0, rest.find('\0'));
  rest.remove_prefix(std::min(rest.size(), field.size() + 1));
  return field;
}

IndexCache::IndexCache(const fs::path& source) {
  std::error_code ignored;
  file_ = cache_folder() / fmt::format("index{}-{:016x}", kIndexVersion,
                                       hash_text(fs::canonical(source, ignored).string()));
}

std::optional<std::string> IndexCache::load() const {
  std::string content;
  try {
    content = read_file(file_);
  } catch (const InputError&) {
    return std::nullopt;
  }
  std::string_view rest = content;
  if (const std::string_view saved = take_field(rest); saved != checksum(rest)) return std::nullopt;
  for (std::string path; !(path = take_field(rest)).empty();) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || stamp_of(status) != take_field(rest))
      return std::nullopt;
  }
  content.erase(0, content.size() - rest.size());
  return content;
}

void IndexCache::depend_on(const fs::path& path) {
  struct stat status{};
  // Clocks tick coarsely, so a change just now could be followed by another with the same stamp.
  is_stable_ &= stat(path.c_str(), &status) == 0 && std::time(nullptr) - status.st_ctim.tv_sec >= 2;
  stamps_.append(fs::absolute(path).string())
      .append(1, '\0')
      .append(stamp_of(status))
      .append(1, '\0');
}

void IndexCache::save(std::string_view index, int64_t images) const {
  if (!is_stable_ || images < kFewestImages || file_.is_relative()) return;
  const std::string content = stamps_ + '\0' + std::string(index);
  const fs::path own = fmt::format("{}.{}", file_.string(), getpid());  // ranks may all be writing
  std::error_code error;
  fs::create_directories(file_.parent_path(), error);
  std::ofstream(own, std::ios::binary) << checksum(content) << '\0' << content;
  fs::rename(own, file_, error);
}

}  // namespace passl
