#include "data/sources/archives/archive.h"

#include <algorithm>
#include <utility>

#include "data/index/index_cache.h"

namespace passl {
namespace {

ArchivedFile take_file(std::string_view& index) {
  // The fields of a braced list are evaluated in order.
  return {std::string(take_field(index)), std::stoll(std::string(take_field(index))),
          std::stoll(std::string(take_field(index))), std::string(take_field(index))};
}

ImageKinds kinds_in(std::string_view index, const MemberReader& read) {
  ImageKinds kinds;
  while (!index.empty()) {
    const ArchivedFile file = take_file(index);
    kinds.observe(file.name,
                  [&](int64_t bytes) { return read(file.place, std::min(bytes, file.size)); });
  }
  return kinds;
}

class Archive final : public Dataset {
 public:
  Archive(const std::filesystem::path& path, std::string_view index, Decoding decoding,
          MemberReader read)
      : decoding_(std::move(decoding)),
        read_(std::move(read)),
        listing_(path.string() + "#", decoding_.version, kinds_in(index, read_)) {
    while (!index.empty()) {
      const ArchivedFile file = take_file(index);
      if (listing_.add(file.name, file.label)) places_.emplace_back(file.place, file.size);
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
    if (size < 0 || size > kMostDecodedBytes) throw BadImage("the file is over 2 GB");
    return decode_picture(read_(place, size), decoding_, demand, buffer);
  }

 private:
  Decoding decoding_;
  MemberReader read_;
  Listing listing_;
  std::vector<std::pair<int64_t, int64_t>> places_;
};

}  // namespace

bool is_hidden_member(const std::string& name) {
  return std::ranges::any_of(std::filesystem::path(name), [](const std::filesystem::path& part) {
    return part != ".." && is_hidden_or_system(part.native());
  });
}

void append_to_index(const ArchivedFile& file, std::string& index) {
  for (const std::string& field :
       {file.name, std::to_string(file.place), std::to_string(file.size), file.label})
    index.append(field).append(1, '\0');
}

SourcePart open_archive(const std::filesystem::path& path, std::string_view index,
                        const Decoding& decoding, MemberReader read) {
  auto archive = std::make_unique<Archive>(path, index, decoding, std::move(read));
  const Listing& listing = archive->listing();
  return {.images = std::move(archive),
          .paths = &listing.images(),
          .listing = &listing,
          .kind = SourcePart::shard};
}

}  // namespace passl
