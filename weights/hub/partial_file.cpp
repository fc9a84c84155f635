#include "weights/hub/partial_file.h"

#include <array>
#include <cerrno>
#include <memory>
#include <utility>
#include <vector>

#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/interruption.h"
#include "core/support/text.h"
#include "weights/hub/names.h"

namespace passl::hub {
namespace {

constexpr std::string_view kRoomRemedy = "Free some space, or set HF_HUB_CACHE to another folder.";

/// Returns the hexadecimal digest of `prefix` followed by the whole file.
std::string digest_of(const EVP_MD* algorithm, std::string_view prefix, int descriptor) {
  const auto check = [](int status) {
    if (status != 1) fail("OpenSSL cannot compute the checksum of a download");
  };
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free);
  check(context ? EVP_DigestInit_ex(context.get(), algorithm, nullptr) : 0);
  check(EVP_DigestUpdate(context.get(), prefix.data(), prefix.size()));
  std::vector<char> buffer(size_t{1} << 20);
  for (off_t offset = 0;;) {
    Interruption::check();
    const ssize_t count = pread(descriptor, buffer.data(), buffer.size(), offset);
    if (count == 0) break;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("cannot read a download back from the disk: {}", last_system_error());
    check(EVP_DigestUpdate(context.get(), buffer.data(), count));
    offset += count;
  }
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned length = 0;
  check(EVP_DigestFinal_ex(context.get(), digest.data(), &length));
  std::string text;
  for (unsigned i = 0; i < length; ++i) text += fmt::format("{:02x}", digest[i]);
  return text;
}

}  // namespace

bool is_checksum(std::string_view etag) {
  return is_hexadecimal(etag, 64) || is_hexadecimal(etag, 40);
}

PartialFile::PartialFile(std::filesystem::path destination)
    : destination_(std::move(destination)), path_(destination_.string() + ".incomplete") {
  open_file();
}

PartialFile::~PartialFile() {
  if (size_ == 0 && is_still_at_path()) unlink(path_.c_str());
  close(descriptor_);
}

void PartialFile::open_file() {
  const auto try_to_open = [&] {
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    return descriptor_ >= 0;
  };
  // In a shared cache, the file may be another user's.
  if (!try_to_open() && errno == EACCES) {
    unlink(path_.c_str());
    try_to_open();
  }
  if (descriptor_ < 0) {
    fail("cannot write {}: {}. Set HF_HUB_CACHE to another folder.", path_.string(),
         last_system_error());
  }
  size_ = lseek(descriptor_, 0, SEEK_END);
}

bool PartialFile::is_still_at_path() const {
  struct stat held{};
  struct stat named{};
  return fstat(descriptor_, &held) == 0 && stat(path_.c_str(), &named) == 0 &&
         held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

void PartialFile::require_room(int64_t total) const {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(path_, error);
  // Some network file systems report a capacity of zero.
  if (error || space.capacity == 0 || std::cmp_less_equal(total - size_, space.available)) return;
  fail("the download needs {} more, but {} has only {} free. {}", format_bytes(total - size_),
       path_.parent_path().string(), format_bytes(space.available), kRoomRemedy);
}

void PartialFile::fail_to_write() {
  const std::string reason = last_system_error();
  size_ = 0;  // the destructor removes an empty file
  fail("cannot write {}: {}. {}", path_.string(), reason, kRoomRemedy);
}

// On a file system without locks, several processes may share the file. Each writes the same bytes
// at the same offsets, and none ever truncates it, so they do not spoil each other's work.
void PartialFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(descriptor_, bytes.data(), bytes.size(), size_);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_write();
    size_ += count;
    bytes.remove_prefix(count);
  }
}

void PartialFile::clear() {
  if (is_still_at_path() && unlink(path_.c_str()) != 0 && errno != ENOENT) fail_to_write();
  close(descriptor_);
  open_file();
  size_ = 0;
}

bool PartialFile::has_checksum(const std::string& etag) const {
  if (etag.size() == 64) return digest_of(EVP_sha256(), "", descriptor_) == etag;
  // The hub gives git's name for a small file. A mirror may give the SHA-1 of the bytes alone.
  const std::string git_header = fmt::format("blob {}", size_) + '\0';
  return digest_of(EVP_sha1(), git_header, descriptor_) == etag ||
         digest_of(EVP_sha1(), "", descriptor_) == etag;
}

void PartialFile::commit() {
  if (fsync(descriptor_) != 0) fail_to_write();
  if (is_still_at_path() && rename(path_.c_str(), destination_.c_str()) == 0) return;
  // Without locks, another process may have finished first.
  if (!is_there(destination_))
    fail("cannot rename {}: {}. Try again.", path_.string(), last_system_error());
}

}  // namespace passl::hub
