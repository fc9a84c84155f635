#include "core/support/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/support/files.h"

namespace passl {

MappedFile::MappedFile(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status{};
  const bool is_open = file >= 0 && fstat(file, &status) == 0;
  void* start = is_open && status.st_size > 0
                    ? mmap(nullptr, status.st_size, PROT_READ, MAP_SHARED, file, 0)
                    : nullptr;
  if (!is_open || start == MAP_FAILED) {
    problem_ = last_system_error();
  } else {
    bytes_ = {static_cast<const char*>(start), static_cast<size_t>(status.st_size)};
  }
  if (file >= 0) close(file);
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::release_pages() const {
  madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

}  // namespace passl
