// Reads a NumPy array that holds many images along its first axis, one image at a time.

#include <algorithm>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/random.h"
#include "data/codecs/npy.h"
#include "data/sources/sources.h"

namespace passl {
namespace {

class NpyStack final : public Dataset {
 public:
  NpyStack(std::string path, const NpyHeader& header)
      : path_(std::move(path)), header_(header), item_(header.item()) {}

  int64_t size() const override { return header_.shape().front(); }
  std::string name(int64_t index) const override { return fmt::format("{}#{}", path_, index); }
  Labels labels() const override { return {.obstacle = "an array of images holds no labels"}; }
  uint64_t fingerprint() const override {
    return hash_text(to_string({DType::u8, header_.shape()}));
  }

  Picture fetch(int64_t index, const Demand& /*demand*/, Image& buffer) const override {
    return Picture(item_.decode_image(
        read_encoded(path_, header_.offset_of_item(index), item_.bytes()), buffer));
  }

 private:
  std::string path_;
  NpyHeader header_;
  NpyHeader item_;
};

/// Three axes are one image with bands, or many grey ones. A short axis or a square settles that.
bool is_stack(const std::filesystem::path& path, const Shape& shape) {
  constexpr int64_t kMostUsualBands = 16;
  if (shape.size() != 3) return shape.size() == 4;
  if (std::min(shape[0], shape[2]) <= kMostUsualBands) return false;
  if ((shape[0] == shape[1]) != (shape[1] == shape[2])) return shape[1] == shape[2];
  reject(
      "{} is {} x {} x {}, which could be one image with many bands, or many grey images. Give it "
      "four axes: array[None] for one image, or array[..., None] for many.",
      path.string(), shape[0], shape[1], shape[2]);
}

}  // namespace

Source open_npy_stack(const std::filesystem::path& path) try {
  const NpyHeader header(read_start(path, NpyHeader::kLongest));
  if (!is_stack(path, header.shape())) return nullptr;
  if (std::cmp_greater(header.offset_of_item(header.shape().front()), file_size(path)))
    throw BadImage("its array is cut short");
  return std::make_unique<NpyStack>(path, header);
} catch (const BadImage& bad) {
  reject("cannot read {}: {}.", path.string(), bad.what());
}

}  // namespace passl
