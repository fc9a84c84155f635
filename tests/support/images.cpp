#include "tests/support/images.h"

#include "core/support/random.h"
#include "core/support/text.h"
#include "data/codecs/pixels.h"
#include "data/sources/pack.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

Image copy_as_rgb(ImageView stored) {
  Image converted;
  Image copy;
  copy_image(conform(stored, {}, converted), copy);
  return copy;
}

}  // namespace

Values pixels_of(ImageView image) {
  Values pixels;
  const auto append = [&](auto row) { pixels.insert(pixels.end(), row.begin(), row.end()); };
  for (int y = 0; y < image.size.height; ++y) {
    if (image.type.depth == Depth::u8) append(image.row(y));
    if (image.type.depth == Depth::u16) append(image.row<uint16_t>(y));
    if (image.type.depth == Depth::f32) append(image.row<float>(y));
  }
  return pixels;
}

Image noise_image(Size size, PixelType type, uint64_t seed) {
  Image image;
  image.reshape(size, type);
  Random(seed).fill_bytes({image.row(0).data(), image.view().bytes()});
  return image;
}

Image decode_rgb(std::string_view file) {
  Image buffer;
  return copy_as_rgb(decode_picture(file, {}, {}, buffer).pixels);
}

Image read_rgb(const Dataset& dataset, int64_t index) {
  Image buffer;
  return copy_as_rgb(dataset.fetch(index, {}, buffer).pixels);
}

std::string deep_picture(int side, const std::function<int()>& value) {
  std::string file = fmt::format("P5\n{} {}\n65535\n", side, side);
  for (int i = 0; i < side * side; ++i) {
    const int level = value();
    file += {static_cast<char>(level / 256), static_cast<char>(level % 256)};
  }
  return file;
}

std::string sample_file(const std::string& name) {
  const std::vector<std::byte> bytes = fixture("files").read("file." + name);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::vector<std::string> classes_of(const Dataset& dataset) {
  const Labels labels = dataset.labels();
  std::vector<std::string> names;
  names.reserve(labels.of_image.size());
  for (const int32_t label : labels.of_image)
    names.push_back(label == kUnlabelled ? "" : labels.classes.at(label));
  return names;
}

std::string omitted_from(const Dataset& dataset) {
  return join(dataset.omissions().sentences(), " ");
}

void write_pack(const Dataset& dataset, const std::string& path) {
  PackWriter pack(path, dataset, {}, 0);
  Image buffer;
  for (int64_t i = 0; i < dataset.size(); ++i) {
    try {
      pack.add(dataset.fetch(i, {}, buffer).pixels);
    } catch (const BadImage& bad) {
      pack.add_unreadable(bad.what());
    }
  }
  pack.commit();
}

}  // namespace passl::test
