// Reads the images of a tar shard where they lie, through an index of their offsets.

#include <utility>

#include "core/support/error.h"
#include "data/index/index_cache.h"
#include "data/sources/archives/archive.h"
#include "data/sources/archives/gzip_file.h"
#include "data/sources/archives/tar_reader.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

/// Returns the index of the files, and their number. A file's place is the offset of its bytes. For
/// a sparse file, it is the bitwise complement of the offset of its header.
std::pair<std::string, int64_t> list_members(TarReader& reader) {
  std::vector<std::pair<TarMember, std::string>> files;  // each with its label
  std::map<std::string, size_t> by_name;
  for (TarMember member; reader.next(member);) {
    if (is_hidden_member(member.name)) continue;
    const bool has_label = is_sidecar(member.name) && member.size <= kLargestSidecar;
    by_name[member.name] = files.size();
    files.emplace_back(member,
                       has_label ? label_in_sidecar(member.name, reader.content(member.size)) : "");
  }
  std::string index;
  for (const auto& file : files) {
    // A link that leads out of the archive has no bytes, and is reported when it is read.
    const auto target = by_name.find(file.first.target);
    const auto& [holder, label] = target != by_name.end() ? files[target->second] : file;
    append_to_index(
        {file.first.name, holder.is_sparse ? ~holder.header : holder.offset, holder.size, label},
        index);
  }
  return {std::move(index), std::ssize(files)};
}

std::string_view read_sparse(const std::string& path, int64_t header, int64_t size) try {
  thread_local std::string bytes;
  TarReader reader(path, header);
  TarMember member;
  reader.next(member);
  return bytes = reader.content(size);
} catch (const std::runtime_error& error) {
  throw BadImage(error.what());
}

}  // namespace

SourcePart open_tar(const fs::path& path, const Decoding& decoding) {
  IndexCache cache(path);
  std::optional<std::string> index = cache.load();
  if (!index) {
    cache.depend_on(path);
    TarReader reader(path);
    auto [listed, files] = list_members(reader);
    cache.save(index.emplace(std::move(listed)), files);
  }
  return open_archive(path, *index, decoding, [name = path.string()](int64_t place, int64_t size) {
    return place >= 0 ? read_encoded(name, place, size) : read_sparse(name, ~place, size);
  });
}

SourcePart open_gzipped_tar(const fs::path& path, const Decoding& decoding) {
  const auto file = std::make_shared<GzipFile>(path);
  TarReader reader(path, *file);
  SourcePart part =
      open_archive(path, list_members(reader).first, decoding, [file](int64_t place, int64_t size) {
        if (place < 0) throw BadImage("it is a sparse file in a compressed archive; unpack that");
        return file->read_at(place, size);
      });
  part.index_bytes = file->memory_bytes();
  return part;
}

}  // namespace passl
