#include "data/sources/pack.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <utility>

#include <zlib.h>

#include "core/graph/tensor_type.h"
#include "core/support/error.h"
#include "core/support/mapped_file.h"
#include "core/support/random.h"
#include "data/index/index_cache.h"

namespace passl {
namespace {

static_assert(std::endian::native == std::endian::little, "packs are little-endian");

constexpr uint32_t kPackVersion = 2;
constexpr size_t kPackAlignment = 64;  // each image, and the index, starts on a multiple

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t checksum;  // covers the rest of the header, and the index
  uint64_t length;    // the size of the whole file
  uint64_t index;     // where the entries start; the texts follow them
  uint64_t images;
  uint64_t classes;
  uint64_t fingerprint;
  uint32_t size_cap;
  uint32_t reduce_to;
};

struct Entry {
  uint64_t pixels;  // offset in the file
  uint64_t name;    // offset in the texts; an unreadable image's reason follows its name
  uint32_t height;  // 0 if unreadable
  uint32_t width;
  uint16_t channels;
  uint8_t depth;
  uint8_t has_alpha;
  int32_t label;
  uint32_t checksum;  // covers the pixels
  uint32_t no_data;   // the marker plus one; always 0 in version 1
};
static_assert(sizeof(Header) == kPackAlignment && sizeof(Entry) == 40);

uint32_t checksum(const void* bytes, size_t count, uint32_t so_far = 0) {
  return crc32_z(so_far, static_cast<const Bytef*>(bytes), count);
}

uint32_t checksum_of_fields(const Header& header) {
  return checksum(&header.length, sizeof header - offsetof(Header, length));
}

std::shared_ptr<const char> map_file(const std::filesystem::path& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  if (!file->problem().empty()) reject("cannot read {}: {}", path.string(), file->problem());
  return {file, std::to_address(file->bytes().begin())};
}

class Pack final : public Dataset {
 public:
  Pack(const std::filesystem::path& path, const Decoding& decoding) : path_(path.string()) {
    const size_t length = std::filesystem::file_size(path);
    if (length < sizeof header_) damaged("it is cut short");
    file_ = map_file(path);
    std::memcpy(&header_, file_.get(), sizeof header_);
    if (header_.version > kPackVersion) {
      reject("{} has format version {}, and this program reads up to {}. Use a newer release.",
             path_, header_.version, kPackVersion);
    }
    if (header_.length != length)
      damaged(fmt::format("it has {} of its {} bytes", length, header_.length));
    if (header_.version == 0 || header_.index > length || header_.index % kPackAlignment != 0 ||
        header_.images == 0 || header_.images > (length - header_.index) / sizeof(Entry) ||
        header_.checksum != checksum(file_.get() + header_.index, length - header_.index,
                                     checksum_of_fields(header_))) {
      damaged("its index does not match its checksum");
    }
    entries_ = {reinterpret_cast<const Entry*>(file_.get() + header_.index), header_.images};
    texts_ = std::string_view(file_.get(), length).substr(header_.index + entries_.size_bytes());
    if (header_.classes > texts_.size() ||
        !std::ranges::all_of(entries_, [&](const Entry& e) { return is_sound(e); })) {
      damaged("its index points outside it");
    }
    is_verified_ = std::vector<std::atomic<bool>>(entries_.size());
    if (decoding.reduce_to != kAnyReduction &&
        std::cmp_not_equal(header_.reduce_to, decoding.reduce_to)) {
      const auto spelled = [](int64_t side) { return side == 0 ? "null" : std::to_string(side); };
      reject("{} was packed with data.reduce_to {}, and it is {} here. Make them the same.", path_,
             spelled(header_.reduce_to), spelled(decoding.reduce_to));
    }
  }

  int64_t size() const override { return std::ssize(entries_); }
  uint64_t fingerprint() const override { return header_.fingerprint; }

  std::string name(int64_t index) const override {
    std::string_view rest = texts_.substr(entries_[index].name);
    return std::string(take_field(rest));
  }

  Picture fetch(int64_t index, const Demand& /*demand*/, Image& /*buffer*/) const override {
    const Entry& entry = entries_[index];
    if (entry.height == 0) {
      std::string_view rest = texts_.substr(entry.name);
      take_field(rest);
      throw BadImage(std::string(take_field(rest)));
    }
    const ImageView image = view_of(entry);
    if (!is_verified_[index].load(std::memory_order_relaxed)) {
      if (checksum(image.pixels, image.bytes()) != entry.checksum)
        throw BadImage("its pixels in the pack do not match their checksum");
      is_verified_[index].store(true, std::memory_order_relaxed);
    }
    return Picture(image);
  }

  /// The first text is the reason why there are no labels, and the names of the classes follow it.
  Labels labels() const override {
    std::string_view rest = texts_;
    Labels labels{.obstacle = std::string(take_field(rest))};
    if (header_.classes == 0) return labels;
    while (labels.classes.size() < header_.classes) labels.classes.emplace_back(take_field(rest));
    for (const Entry& entry : entries_) labels.of_image.push_back(entry.label);
    return labels;
  }

 private:
  ImageView view_of(const Entry& entry) const {
    const PixelType type{entry.channels, static_cast<Depth>(entry.depth), entry.has_alpha != 0,
                         static_cast<int32_t>(entry.no_data) - 1};
    return {reinterpret_cast<const uint8_t*>(file_.get()) + entry.pixels,
            {static_cast<int>(entry.height), static_cast<int>(entry.width)},
            entry.width * type.bytes(),
            type};
  }

  bool is_sound(const Entry& entry) const {
    if (entry.name > texts_.size() || entry.label < kUnlabelled || entry.no_data > 65536 ||
        (header_.classes > 0 && std::cmp_greater_equal(entry.label, header_.classes))) {
      return false;
    }
    return entry.height == 0 ||
           (entry.width > 0 && uint64_t{entry.height} * entry.width <= kMostPixels &&
            entry.channels > entry.has_alpha && entry.channels <= kMostChannels &&
            std::has_single_bit(entry.depth) && entry.depth <= 4 &&
            entry.pixels % kPackAlignment == 0 && entry.pixels <= header_.index &&
            view_of(entry).bytes() <= header_.index - entry.pixels);
  }

  [[noreturn]] void damaged(std::string_view how) const {
    reject("{} is damaged: {}. Copy it again, or make it again with passl_data pack.", path_, how);
  }

  std::string path_;
  std::shared_ptr<const char> file_;
  Header header_{};
  std::span<const Entry> entries_;
  std::string_view texts_;
  mutable std::vector<std::atomic<bool>> is_verified_;
};

}  // namespace

std::unique_ptr<const Dataset> open_pack(const std::filesystem::path& path,
                                         const Decoding& decoding) {
  return std::make_unique<Pack>(path, decoding);
}

PackWriter::PackWriter(const std::filesystem::path& path, const Dataset& source, Decoding decoding,
                       int size_cap)
    : file_(path, FileLock::give_up),
      source_(source),
      decoding_(std::move(decoding)),
      size_cap_(size_cap),
      labels_(source.labels()) {
  write(std::array<std::byte, sizeof(Header)>{});
  texts_.append(labels_.obstacle).append(1, '\0');
  for (const std::string& name : labels_.classes) texts_.append(name).append(1, '\0');
}

void PackWriter::write(std::span<const std::byte> bytes) {
  file_.write(bytes);
  length_ += bytes.size();
}

void PackWriter::add(ImageView image) {
  Entry entry{.pixels = length_,
              .name = texts_.size(),
              .height = static_cast<uint32_t>(image.size.height),
              .width = static_cast<uint32_t>(image.size.width),
              .channels = static_cast<uint16_t>(image.type.channels),
              .depth = static_cast<uint8_t>(image.type.depth),
              .has_alpha = static_cast<uint8_t>(image.type.has_alpha),
              .label = labels_.classes.empty() ? 0 : labels_.of_image[count_],
              .checksum = 0,
              .no_data = static_cast<uint32_t>(image.type.no_data + 1)};
  for (int y = 0; y < image.size.height; ++y) {
    entry.checksum = checksum(image.row(y).data(), image.row(y).size(), entry.checksum);
    write(std::as_bytes(image.row(y)));
  }
  constexpr std::array<std::byte, kPackAlignment> kZeros{};
  write(std::span(kZeros).first(ceil_div<uint64_t>(length_, kPackAlignment) * kPackAlignment -
                                length_));
  entries_.append(reinterpret_cast<const char*>(&entry), sizeof entry);
  texts_.append(source_.name(count_++)).append(1, '\0');
}

void PackWriter::add_unreadable(const std::string& reason) {
  add({});
  texts_.append(reason).append(1, '\0');
}

int64_t PackWriter::commit() {
  require(count_ == source_.size(), "a pack needs every image of its source");
  // Without a size cap, the pack holds the same data as its source. It keeps the fingerprint, so
  // that a run can continue on it.
  const uint64_t fingerprint = size_cap_ == 0
                                   ? source_.fingerprint()
                                   : hash_text(std::to_string(size_cap_), source_.fingerprint());
  Header header{.magic = {},
                .version = kPackVersion,
                .checksum = 0,
                .length = length_ + entries_.size() + texts_.size(),
                .index = length_,
                .images = static_cast<uint64_t>(count_),
                .classes = labels_.classes.size(),
                .fingerprint = fingerprint,
                .size_cap = static_cast<uint32_t>(size_cap_),
                .reduce_to = static_cast<uint32_t>(decoding_.reduce_to)};
  kPackMagic.copy(header.magic.data(), header.magic.size());
  header.checksum = checksum_of_fields(header);
  for (const std::string* part : {&entries_, &texts_}) {
    header.checksum = checksum(part->data(), part->size(), header.checksum);
    file_.write(*part);
  }
  file_.rewind();
  file_.write(std::as_bytes(std::span(&header, 1)));
  file_.commit();
  return static_cast<int64_t>(header.length);
}

}  // namespace passl
