// Reads the IDX format of MNIST and Fashion-MNIST.

#include <algorithm>
#include <map>
#include <utility>

#include <zlib.h>

#include "core/support/error.h"
#include "core/support/files.h"
#include "data/sources/sources.h"

namespace passl {
namespace {

namespace fs = std::filesystem;

struct IdxArray {
  std::vector<int64_t> sizes;
  std::vector<uint8_t> values;
};

/// An IDX file holds two zero bytes, a type (8 for bytes), a rank, that many big-endian 32-bit
/// sizes, and then the values.
IdxArray read_idx(const fs::path& path, uint8_t rank) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) reject("cannot read {}: {}", path.string(), last_system_error());
  // The buffer grows only as data arrives, so a false header cannot exhaust memory.
  const auto read_up_to = [&](size_t count) {
    std::vector<uint8_t> bytes;
    for (int got = 1; got > 0 && bytes.size() < count;) {
      const size_t had = bytes.size();
      bytes.resize(std::min(count, had + (size_t{1} << 24U)));
      got = gzread(file.get(), &bytes[had], bytes.size() - had);
      int error = Z_OK;
      gzerror(file.get(), &error);
      if (error != Z_OK)
        reject("{} is damaged: it does not decompress. Fetch it again.", path.string());
      bytes.resize(had + got);
    }
    return bytes;
  };

  const bool is_idx = read_up_to(4) == std::vector<uint8_t>{0, 0, 8, rank};
  if (!is_idx && rank == 1) reject("{} is not an IDX labels file.", path.string());
  if (!is_idx) {
    reject(
        "{} is not an IDX images file, such as train-images-idx3-ubyte.gz. If it is a compressed "
        "list or archive, unpack it.",
        path.string());
  }
  IdxArray array;
  size_t count = 1;
  for (uint8_t axis = 0; axis < rank; ++axis) {
    int64_t size = 0;
    for (const uint8_t byte : read_up_to(4)) size = size * 256 + byte;
    if (size == 0 || (axis > 0 && size > 32768)) {
      reject("{} is damaged: its header gives a size of {}. Fetch it again.", path.string(), size);
    }
    array.sizes.push_back(size);
    count *= size;
  }
  array.values = read_up_to(count + 1);  // reading past the end makes zlib check its checksum
  if (array.values.size() != count) {
    reject("{} is damaged: its length does not match the {} values of its header. Fetch it again.",
           path.string(), count);
  }
  return array;
}

/// Returns the labels file that belongs to an images file, or an empty path if there is none. For
/// example, train-images-idx3-ubyte.gz goes with train-labels-idx1-ubyte.gz.
fs::path labels_beside(const fs::path& images) {
  std::string name = (images.extension() == ".gz" ? images.stem() : images.filename()).string();
  const size_t word = name.rfind("images");
  if (word == std::string::npos) return {};
  name.replace(word, 6, "labels");
  if (const size_t rank = name.rfind("idx3"); rank != std::string::npos) name[rank + 3] = '1';
  for (const char* ending : {"", ".gz"}) {
    if (fs::path labels = images.parent_path() / (name + ending); exists(labels)) return labels;
  }
  return {};
}

class Idx final : public Dataset {
 public:
  explicit Idx(fs::path path) : path_(std::move(path)), images_(read_idx(path_, 3)) {}

  int64_t size() const override { return images_.sizes[0]; }
  std::string name(int64_t index) const override {
    return fmt::format("{}#{}", path_.string(), index);
  }

  Picture fetch(int64_t index, const Demand& /*demand*/, Image& /*buffer*/) const override {
    const Size size{static_cast<int>(images_.sizes[1]), static_cast<int>(images_.sizes[2])};
    return Picture({.pixels = &images_.values[index * size.height * size.width],
                    .size = size,
                    .stride = static_cast<size_t>(size.width),
                    .type = {.channels = 1}});
  }

  Labels labels() const override {
    const fs::path path = labels_beside(path_);
    if (path.empty()) return {.obstacle = "no labels file lies beside it"};
    const IdxArray numbers = read_idx(path, 1);
    if (numbers.sizes[0] != size()) {
      reject("{} has {} labels, but {} has {} images. They must be a pair.", path.string(),
             numbers.sizes[0], path_.string(), size());
    }
    std::map<uint8_t, int32_t> class_of;
    for (const uint8_t number : numbers.values) class_of[number] = 0;
    Labels labels;
    for (auto& [number, index] : class_of) {
      index = static_cast<int32_t>(labels.classes.size());
      labels.classes.push_back(std::to_string(number));
    }
    for (const uint8_t number : numbers.values) labels.of_image.push_back(class_of[number]);
    return labels;
  }

  uint64_t fingerprint() const override {
    return crc32_z(0, images_.values.data(), images_.values.size());
  }

 private:
  fs::path path_;
  IdxArray images_;
};

}  // namespace

std::unique_ptr<const Dataset> open_idx(const fs::path& path) {
  return std::make_unique<Idx>(path);
}

}  // namespace passl
