#include "data/sources/sources.h"

#include <algorithm>
#include <cerrno>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/support/files.h"

namespace passl {

std::string_view read_encoded(const std::string& path, int64_t offset, int64_t size) {
  thread_local std::vector<char> bytes;
  // Without O_NONBLOCK, a pipe that bears an image's name would stall the run.
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) throw BadImage("it cannot be opened: " + last_system_error());
  struct stat status{};
  if (size < 0) size = fstat(file, &status) == 0 ? status.st_size : 0;
  int64_t filled = 0;
  ssize_t got = 1;
  if (size <= kMostDecodedBytes) {
    bytes.resize(std::max<size_t>(bytes.size(), size));
    while (filled < size &&
           (got = pread(file, &bytes[filled], size - filled, offset + filled)) > 0) {
      filled += got;
    }
  }
  const std::string problem = got < 0 ? last_system_error() : "";
  close(file);
  if (size > kMostDecodedBytes) throw BadImage("the file is over 2 GB; passl_data tile cuts it up");
  if (got < 0) throw BadImage("it cannot be read: " + problem);
  return {bytes.data(), static_cast<size_t>(filled)};
}

}  // namespace passl
