// Reads the images of a zip archive where they lie, with libzip.

#include <algorithm>
#include <mutex>

#include <zip.h>

#include "core/support/error.h"
#include "data/sources/archives/archive.h"

namespace passl {
namespace {

/// An open archive. A member's place is its number. libzip's handle serves one thread at a time.
class ZipFile {
 public:
  explicit ZipFile(const std::filesystem::path& path) : path_(path), zip_(nullptr, zip_discard) {
    int code = 0;
    zip_.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
    if (zip_) return;
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string reason = zip_error_strerror(&error);
    zip_error_fini(&error);
    reject("cannot open {}: {}. {}", path_, reason,
           code == ZIP_ER_OPEN ? "Each zip file stays open, so many need a higher ulimit -n."
                               : "If it is cut short, fetch or make it again.");
  }

  /// Lists the files in the order of their paths, as a folder's are.
  std::string index() {
    std::vector<ArchivedFile> files;
    for (int64_t place = 0; place < zip_get_num_entries(zip_.get(), 0); ++place) {
      if (std::optional<ArchivedFile> file = describe(place)) files.push_back(std::move(*file));
    }
    std::ranges::stable_sort(files, {}, &ArchivedFile::name);
    std::string index;
    for (const ArchivedFile& file : files) append_to_index(file, index);
    return index;
  }

  std::string_view read(int64_t place, int64_t size) {
    thread_local std::vector<char> bytes;
    const std::lock_guard lock(mutex_);
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
        zip_fopen_index(zip_.get(), place, 0), zip_fclose);
    if (!file) throw BadImage(fmt::format("libzip says: {}", zip_strerror(zip_.get())));
    // The buffer grows with what arrives, since the size may be false. Asking for a byte past the
    // end makes libzip compare the checksum.
    int64_t filled = 0;
    for (int64_t got = 1; got > 0 && filled <= size; filled += got) {
      const int64_t wanted = std::min(size + 1 - filled, std::max<int64_t>(filled, 1 << 20));
      bytes.resize(std::max(std::ssize(bytes), filled + wanted));
      got = zip_fread(file.get(), &bytes[filled], wanted);
      if (got < 0) throw BadImage(fmt::format("libzip says: {}", zip_file_strerror(file.get())));
    }
    return {bytes.data(), static_cast<size_t>(std::min(filled, size))};
  }

 private:
  /// Returns nothing for a folder or a hidden file.
  std::optional<ArchivedFile> describe(int64_t place) {
    zip_stat_t entry;
    if (zip_stat_index(zip_.get(), place, 0, &entry) != 0 || entry.name == nullptr)
      reject("{} is damaged: {}. Fetch or make it again.", path_, zip_strerror(zip_.get()));
    ArchivedFile file{entry.name, place, static_cast<int64_t>(entry.size)};
    std::ranges::replace(file.name, '\\', '/');  // as older versions of PowerShell write them
    file.name = std::filesystem::path(file.name).lexically_normal();
    if (file.name.empty() || file.name.ends_with('/') || is_hidden_member(file.name))
      return std::nullopt;
    if (entry.encryption_method != ZIP_EM_NONE)
      reject("{} has a password. Unpack it first.", path_);
    try {
      if (is_sidecar(file.name) && entry.size <= kLargestSidecar)
        file.label = label_in_sidecar(file.name, read(place, file.size));
    } catch (const BadImage& bad) {
      reject("{} is damaged at {}: {}. Fetch or make it again.", path_, file.name, bad.what());
    }
    return file;
  }

  std::string path_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_;
  std::mutex mutex_;
};

}  // namespace

SourcePart open_zip(const std::filesystem::path& path, const Decoding& decoding) {
  const auto file = std::make_shared<ZipFile>(path);
  return open_archive(path, file->index(), decoding,
                      [file](int64_t place, int64_t size) { return file->read(place, size); });
}

}  // namespace passl
