#include "data/sources/archives/tar_reader.h"

#include <bit>
#include <clocale>

#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include "core/graph/tensor_type.h"
#include "core/support/error.h"
#include "core/support/files.h"
#include "data/codecs/decode.h"
#include "data/sources/archives/gzip_file.h"

namespace passl {
namespace {

constexpr int64_t kTarBlock = 512;
constexpr int64_t kUnknownLength = INT64_MAX;

la_ssize_t read_inflated(archive* reader, void* file, const void** bytes) try {
  const std::string_view block = static_cast<GzipFile*>(file)->next_block();
  *bytes = block.data();
  return std::ssize(block);
} catch (const std::exception& error) {
  archive_set_error(reader, EIO, "%s", error.what());
  return -1;
}

/// Switches this thread to the C locale for its lifetime, so that libarchive leaves the bytes of
/// names as they are.
class PlainLocale {
 public:
  PlainLocale() : before_(uselocale(plain())) {}
  PlainLocale(const PlainLocale&) = delete;
  PlainLocale& operator=(const PlainLocale&) = delete;
  ~PlainLocale() { uselocale(before_); }

 private:
  static locale_t plain() {
    static auto* const locale = newlocale(LC_ALL_MASK, "C", nullptr);
    return locale;
  }

  locale_t before_;
};

}  // namespace

TarReader::TarReader(const std::filesystem::path& path, int64_t start)
    : path_(path),
      length_(static_cast<int64_t>(std::filesystem::file_size(path))),
      start_(start),
      file_(std::fopen(path.c_str(), "rbe"), std::fclose),
      archive_(archive_read_new(), archive_read_free) {
  if (!file_ || lseek(fileno(file_.get()), start, SEEK_SET) < 0)
    reject("cannot read {}: {}", path.string(), last_system_error());
  choose_format();
  // The reads are small, because most of them are followed by a seek.
  if (archive_read_open_fd(archive_.get(), fileno(file_.get()), 4 * kTarBlock) != ARCHIVE_OK)
    damaged("it does not begin like a tar file");
}

TarReader::TarReader(std::filesystem::path path, GzipFile& inflated)
    : path_(std::move(path)),
      length_(kUnknownLength),
      start_(0),
      file_(nullptr, std::fclose),
      archive_(archive_read_new(), archive_read_free) {
  choose_format();
  if (archive_read_open(archive_.get(), &inflated, nullptr, read_inflated, nullptr) != ARCHIVE_OK)
    damaged("it does not begin like a gzipped tar file");
}

void TarReader::choose_format() {
  archive_read_support_format_tar(archive_.get());
  archive_read_set_format_option(archive_.get(), "tar", "read_concatenated_archives", "1");
}

bool TarReader::next(TarMember& member) {
  const PlainLocale locale;
  for (archive_entry* entry = nullptr;;) {
    const int result = archive_read_next_header(archive_.get(), &entry);
    if (result == ARCHIVE_EOF) return check_end(), false;
    // A name that is not ASCII gives a warning of EILSEQ, which is harmless.
    if (result != ARCHIVE_OK &&
        (result != ARCHIVE_WARN || archive_errno(archive_.get()) != EILSEQ)) {
      const char* reason = archive_error_string(archive_.get());
      damaged(reason != nullptr ? reason : "a header is wrong");
    }
    const auto text = [](const char* maybe) {
      return std::filesystem::path(maybe != nullptr ? maybe : "");
    };
    const std::filesystem::path name = text(archive_entry_pathname(entry));
    const std::filesystem::path link = text(archive_entry_symlink(entry));
    const std::filesystem::path target =
        link.empty() ? text(archive_entry_hardlink(entry)) : name.parent_path() / link;
    member = {.name = name.lexically_normal(),
              .target = target.lexically_normal(),
              .header = start_ + archive_read_header_position(archive_.get()),
              .offset = start_ + archive_filter_bytes(archive_.get(), 0),
              .size = archive_entry_size(entry),
              .is_sparse = archive_entry_sparse_count(entry) > 0};
    if (length_ == kUnknownLength && member.size > kMostDecodedBytes) {
      reject(
          "{} holds {}, which is over the 2 GB that a file in a compressed archive may have. "
          "Unpack the archive.",
          path_.string(), member.name);
    }
    if (!member.is_sparse && member.size > length_ - member.offset) damaged("it is cut short");
    end_of_members_ =
        member.is_sparse ? length_ : member.offset + ceil_div(member.size, kTarBlock) * kTarBlock;
    if (archive_entry_filetype(entry) == AE_IFREG || !member.target.empty()) return true;
  }
}

std::string TarReader::content(int64_t size) {
  std::string bytes(size, '\0');
  if (archive_read_data(archive_.get(), bytes.data(), size) < 0) damaged("it is cut short");
  return bytes;
}

// After its members, an archive has two blocks of zeros and then pads its last record. Any more
// zeros are the sign of a download that preallocated the file and did not finish.
void TarReader::check_end() const {
  if (length_ == kUnknownLength) return;  // gzip has a checksum
  constexpr int64_t kUsualRecord = 20 * kTarBlock;
  const int64_t aligned_record = int64_t{1} << std::min(20, std::countr_zero<uint64_t>(length_));
  if (length_ - end_of_members_ > 2 * kTarBlock + std::max(kUsualRecord, aligned_record))
    damaged("it is cut short, and the rest is zeros");
}

void TarReader::damaged(std::string_view how) const {
  reject("{} is damaged near byte {}: {}. Fetch or make it again.", path_.string(), end_of_members_,
         how);
}

}  // namespace passl
