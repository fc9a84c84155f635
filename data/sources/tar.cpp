// Reads the images of a tar shard where they lie, through an index of their offsets.

#include <algorithm>
#include <utility>

#include "core/support/error.h"
#include "data/index/index_cache.h"
#include "data/sources/sources.h"
#include "data/sources/tar_reader.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

/// Returns four zero-terminated fields for each file: its name, place, size and label. The place is
/// the offset of the file's bytes. For a sparse file, it is the bitwise complement of the offset of
/// its header.
std::string list_members(const fs::path& path, IndexCache& cache) {
  constexpr int64_t kLargestSidecar = 1 << 20;
  cache.depend_on(path);
  TarReader reader(path);
  std::vector<std::pair<TarMember, std::string>> files;  // each with its label
  std::map<std::string, size_t> by_name;
  for (TarMember member; reader.next(member);) {
    const auto is_hidden = [](const fs::path& part) {
      return part != ".." && is_hidden_or_system(part.native());
    };
    if (std::ranges::any_of(fs::path(member.name), is_hidden)) continue;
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
    for (const std::string& field :
         {file.first.name, std::to_string(holder.is_sparse ? ~holder.header : holder.offset),
          std::to_string(holder.size), label}) {
      index.append(field).append(1, '\0');
    }
  }
  cache.save(index, std::ssize(files));
  return index;
}

class Shard final : public Dataset {
 public:
  Shard(const fs::path& path, std::string_view index, Decoding decoding)
      : path_(path.string()), decoding_(decoding), listing_(path_ + "#", decoding.version) {
    while (!index.empty()) {
      const std::string_view name = take_field(index);
      const int64_t place = std::stoll(std::string(take_field(index)));
      const int64_t size = std::stoll(std::string(take_field(index)));
      if (listing_.add(name, take_field(index))) places_.emplace_back(place, size);
    }
  }

  const Listing& listing() const { return listing_; }

  int64_t size() const override { return std::ssize(places_); }
  std::string name(int64_t index) const override {
    return listing_.place() + listing_.images()[index];
  }
  Labels labels() const override { return {}; }  // join_parts finds them for all shards at once
  uint64_t fingerprint() const override { return listing_.images().hash(); }
  Omissions omissions() const override { return listing_.omissions(); }
  bool decodes() const override { return true; }

  Picture fetch(int64_t index, const Demand& demand, Image& buffer) const override {
    const auto [place, size] = places_[index];
    if (place >= 0)
      return decode_picture(read_encoded(path_, place, size), decoding_, demand, buffer);
    return decode_picture(read_sparse(~place, size), decoding_, demand, buffer);
  }

 private:
  std::string read_sparse(int64_t header, int64_t size) const {
    if (size > kMostDecodedBytes) throw BadImage("the file is over 2 GB");
    try {
      TarReader reader(path_, header);
      TarMember member;
      reader.next(member);
      return reader.content(size);
    } catch (const std::runtime_error& error) {
      throw BadImage(error.what());
    }
  }

  std::string path_;
  Decoding decoding_;
  Listing listing_;
  std::vector<std::pair<int64_t, int64_t>> places_;
};

}  // namespace

SourcePart open_tar(const fs::path& path, const Decoding& decoding) {
  IndexCache cache(path);
  std::optional<std::string> index = cache.load();
  if (!index) index = list_members(path, cache);
  auto shard = std::make_unique<Shard>(path, *index, decoding);
  const Listing& listing = shard->listing();
  return {.images = std::move(shard),
          .paths = &listing.images(),
          .listing = &listing,
          .kind = SourcePart::shard};
}

}  // namespace passl
