#include "core/support/files.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/support/error.h"

namespace passl {

std::string last_system_error() { return std::generic_category().message(errno); }

std::string read_file(const std::filesystem::path& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             std::fclose);
  struct stat status{};
  if (!file || fstat(fileno(file.get()), &status) != 0) {
    reject("cannot read {}: {}", path.string(), last_system_error());
  }
  // Pipes and /proc report no size, so the end is wherever a read comes up short.
  std::string content(status.st_size + 1, '\0');
  size_t filled = 0;
  for (;; content.resize(2 * content.size() + 4096)) {
    filled += std::fread(&content[filled], 1, content.size() - filled, file.get());
    if (std::ferror(file.get()) != 0) {
      reject("cannot read {}: {}", path.string(), last_system_error());
    }
    if (std::feof(file.get()) != 0) break;
  }
  content.resize(filled);
  return content;
}

std::string read_start(const std::filesystem::path& path, size_t count) {
  std::string start(count, '\0');
  std::ifstream file(path, std::ios::binary);
  start.resize(file.read(start.data(), std::ssize(start)).gcount());
  return start;
}

bool is_there(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code ignored;
  return std::filesystem::equivalent(a, b, ignored);
}

void make_writable_folder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error || access(path.c_str(), W_OK) != 0) {
    reject("cannot write to the folder {}: {}. Choose another place for the output.", path.string(),
           error ? error.message() : last_system_error());
  }
}

std::filesystem::path expand_home(const std::string& path) {
  const char* home = std::getenv("HOME");
  if (home == nullptr || (path != "~" && !path.starts_with("~/"))) return path;
  return home + path.substr(1);
}

std::filesystem::path cache_folder() {
  const char* given = std::getenv("XDG_CACHE_HOME");
  const std::filesystem::path all =
      given != nullptr && *given != '\0' ? given : expand_home("~/.cache");
  return all.is_absolute() ? all / "passl" : "";
}

AtomicFile::AtomicFile(std::filesystem::path path, FileLock::Patience patience)
    : path_(std::move(path)),
      partial_(path_.string() + ".partial"),
      lock_(partial_, patience),
      file_(nullptr, std::fclose) {
  check(lock_.descriptor() >= 0);
  if (lock_.is_taken_by_another())
    reject("another program is writing {}. Wait for it, or choose another name.", path_.string());
  // A killed writer may have left bytes in the file. EINVAL means that it is a device, which cannot
  // be truncated and need not be.
  check(ftruncate(lock_.descriptor(), 0) == 0 || errno == EINVAL);
  file_.reset(fdopen(fcntl(lock_.descriptor(), F_DUPFD_CLOEXEC, 0), "wb"));
  check(file_ != nullptr);
}

void AtomicFile::check(bool succeeded) const {
  if (!succeeded) fail("cannot write {}: {}", path_.string(), last_system_error());
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (!bytes.empty()) check(std::fwrite(bytes.data(), bytes.size(), 1, file_.get()) == 1);
}

void AtomicFile::rewind() { check(std::fseek(file_.get(), 0, SEEK_SET) == 0); }

void AtomicFile::commit() {
  check(std::fflush(file_.get()) == 0 && fsync(fileno(file_.get())) == 0);
  check(std::rename(partial_.c_str(), path_.c_str()) == 0);
  file_.reset();
  // Syncing the folder makes the new name survive a power cut. Some network file systems refuse
  // this, which is harmless.
  const int folder = open(std::filesystem::absolute(path_).parent_path().c_str(), O_RDONLY);
  if (folder >= 0) {
    fsync(folder);
    close(folder);
  }
}

void write_atomically(const std::filesystem::path& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace passl
