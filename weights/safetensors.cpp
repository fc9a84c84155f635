#include "weights/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include <nlohmann/json.hpp>
#include <sys/stat.h>
#include <zlib.h>

#include "core/support/error.h"
#include "core/support/files.h"

namespace passl {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr const char* kMetadataKey = "__metadata__";
constexpr const char* kChecksumKey = "checksum";
// Our deepest model's state has a header of 0.4 MB, and parsing takes thirty times a header's size.
constexpr uint64_t kLargestHeader = 16'000'000;
/// The format's names for the element types, indexed by DType.
constexpr std::array kDTypeNames{"", "U8", "I64", "BF16", "F32", "F64", "F16"};

/// A CRC-32 over a file's metadata and tensors. It does not cover the header's own text, so it
/// stays valid if another safetensors library saves the file again. Tensors must be added in the
/// order of their names.
class Checksum {
 public:
  explicit Checksum(const Metadata& metadata) {
    for (const auto& [key, value] : metadata) {
      if (key != kChecksumKey) add_line(fmt::format("{}={}", key, value));
    }
  }

  void add(const std::string& name, const TensorType& type, std::span<const std::byte> bytes) {
    add_line(fmt::format("{}={}", name, to_string(type)));
    add_bytes(bytes);
  }

  std::string text() const { return fmt::format("crc32:{:08x}", crc_); }

 private:
  void add_line(const std::string& line) {
    add_bytes(std::as_bytes(std::span<const char>(line + "\n")));
  }
  void add_bytes(std::span<const std::byte> bytes) {
    if (bytes.empty()) return;  // zlib would take a null pointer as a request to start again
    crc_ = crc32_z(crc_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }

  uLong crc_ = 0;
};

/// Returns the header with its length in front, padded so that the tensors start on a multiple
/// of 8.
std::string make_header(const std::vector<TensorToWrite>& tensors, const Metadata& metadata) {
  nlohmann::json header{{kMetadataKey, metadata}};
  size_t offset = 0;
  for (const TensorToWrite& tensor : tensors) {
    header[tensor.name] = {{"dtype", kDTypeNames.at(static_cast<size_t>(tensor.type.dtype))},
                           {"shape", tensor.type.shape},
                           {"data_offsets", {offset, offset + tensor.type.bytes()}}};
    offset += tensor.type.bytes();
  }
  std::string text = header.dump();
  text.resize(ceil_div<size_t>(text.size(), 8) * 8, ' ');
  const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{text.size()});
  return std::string(length.begin(), length.end()) + text;
}

/// Whether the tensor has exactly `bytes` bytes, without overflowing on an absurd shape.
bool has_size(const TensorType& type, size_t bytes) {
  size_t product = size_of(type.dtype);
  for (const int64_t size : type.shape) {
    if (size < 0 || __builtin_mul_overflow(product, size, &product)) return false;
  }
  return product == bytes;
}

}  // namespace

// The `checksum` key alone is not enough, since other programs write one of their own kind.
bool is_ours(const Metadata& metadata) {
  const auto content = metadata.find("content");
  return metadata.contains(kChecksumKey) && content != metadata.end() &&
         content->second.starts_with("passl.");
}

void write_safetensors(const std::filesystem::path& path, std::vector<TensorToWrite> tensors,
                       Metadata metadata) {
  std::ranges::sort(tensors, {}, &TensorToWrite::name);
  // JSON must be UTF-8, and a path in a recipe need not be.
  metadata = nlohmann::json::parse(nlohmann::json(metadata).dump(
                                       -1, ' ', false, nlohmann::json::error_handler_t::replace))
                 .get<Metadata>();
  Checksum checksum(metadata);
  AtomicFile file(path);
  metadata[kChecksumKey] = checksum.text();  // a placeholder, as long as the final value
  file.write(make_header(tensors, metadata));
  for (const TensorToWrite& tensor : tensors) {
    const std::vector<std::byte> bytes = tensor.bytes();
    require(bytes.size() == tensor.type.bytes(), "{} has the wrong size", tensor.name);
    checksum.add(tensor.name, tensor.type, bytes);
    file.write(bytes);
  }
  metadata[kChecksumKey] = checksum.text();
  file.rewind();
  file.write(make_header(tensors, metadata));
  file.commit();
}

SafetensorsFile::SafetensorsFile(std::filesystem::path path) : path_(std::move(path)) {
  std::FILE* opened = std::fopen(path_.c_str(), "rbe");
  if (opened != nullptr) file_.reset(opened, std::fclose);
  struct stat status{};
  if (!file_ || fstat(fileno(opened), &status) != 0) {
    reject("cannot read the checkpoint {}: {}", path_.string(), last_system_error());
  }
  const auto file_size = static_cast<size_t>(status.st_size);

  uint64_t length = 0;
  read_at(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length > file_size) damaged("it is cut short or is not a safetensors file");
  if (length > kLargestHeader) damaged("its header is over 16 MB");
  std::string header(length, ' ');
  read_at(sizeof(length), std::as_writable_bytes(std::span(header)));
  try {
    parse_header(header, file_size);
  } catch (const nlohmann::json::exception&) {
    damaged("its header is not valid");
  }

  if (!is_ours(metadata_)) return;
  Checksum checksum(metadata_);
  for (const auto& [name, entry] : entries_) checksum.add(name, entry.type, read(name));
  if (checksum.text() != metadata_[kChecksumKey]) damaged("its checksum does not match");
}

void SafetensorsFile::parse_header(const std::string& header, size_t file_size) {
  const size_t start = sizeof(uint64_t) + header.size();
  // The JSON parser would take a zero byte for the end, and ignore what follows it.
  if (header.find('\0') != std::string::npos) damaged("its header is not valid");
  // Copying a deeply nested value would overflow the stack.
  const auto is_shallow = [&](int depth, nlohmann::json::parse_event_t /*event*/,
                              const nlohmann::json& /*value*/) {
    if (depth > 8) damaged("its header is not valid");
    return true;
  };
  for (const auto& [name, item] :
       nlohmann::json::parse(header, is_shallow).get<nlohmann::json::object_t>()) {
    if (name == kMetadataKey) {
      if (!item.is_null()) metadata_ = item.get<Metadata>();
      continue;
    }
    const auto dtype = item.at("dtype").get<std::string>();
    const auto* known = std::find(kDTypeNames.begin() + 1, kDTypeNames.end(), dtype);
    // A tensor of an unknown type is an error only if it is read.
    const TensorType type{
        known == kDTypeNames.end() ? DType::none : static_cast<DType>(known - kDTypeNames.begin()),
        item.at("shape").get<Shape>()};
    const auto range = item.at("data_offsets").get<std::array<size_t, 2>>();
    if (range[0] > range[1] || (type.present() && !has_size(type, range[1] - range[0]))) {
      damaged(fmt::format("the size of {} does not match its shape", name));
    }
    if (range[1] > file_size - start) damaged("it is cut short");
    entries_[name] = {type, start + range[0]};
  }
}

void SafetensorsFile::damaged(std::string_view reason) const {
  reject(
      "the checkpoint {} is damaged: {}. Restore it from a copy, or name another, such as one in "
      "its run's earlier/ folder.",
      path_.string(), reason);
}

void SafetensorsFile::read_at(size_t offset, std::span<std::byte> bytes) const {
  if (bytes.empty()) return;
  if (fseeko(file_.get(), static_cast<off_t>(offset), SEEK_SET) != 0 ||
      std::fread(bytes.data(), bytes.size(), 1, file_.get()) != 1) {
    damaged("it is cut short");
  }
}

std::vector<std::string> SafetensorsFile::names() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& entry : entries_) names.push_back(entry.first);
  return names;
}

TensorType SafetensorsFile::type(const std::string& name) const {
  const auto found = entries_.find(name);
  return found == entries_.end() ? TensorType{} : found->second.type;
}

std::vector<std::byte> SafetensorsFile::read(const std::string& name) const {
  const Entry& entry = entries_.at(name);
  if (!entry.type.present()) {
    reject("{} in {} has a type that cannot be read. Save it as F32, F16 or BF16.", name,
           path_.string());
  }
  std::vector<std::byte> bytes(entry.type.bytes());
  read_at(entry.offset, bytes);
  return bytes;
}

}  // namespace passl
