#include "core/support/file_lock.h"

#include <cerrno>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

namespace passl {

// The file is opened for writing because NFS shows a lock to other hosts only then.
FileLock::FileLock(std::filesystem::path path, Patience patience) : path_(std::move(path)) {
  while ((descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) >= 0) {
    if (flock(descriptor_, patience == wait ? LOCK_EX : LOCK_EX | LOCK_NB) == 0) {
      if (is_still_at_path()) return;  // the last holder may have removed or renamed it
    } else if (errno != EINTR) {
      is_taken_ = errno == EWOULDBLOCK;
      return;
    }
    close(descriptor_);
  }
}

FileLock::~FileLock() {
  if (descriptor_ < 0) return;
  if (!is_taken_ && is_still_at_path()) unlink(path_.c_str());
  close(descriptor_);
}

bool FileLock::is_still_at_path() const {
  struct stat held{};
  struct stat named{};
  return fstat(descriptor_, &held) == 0 && stat(path_.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

}  // namespace passl
