// Tests the decoders on files that tools/oracle/files.py wrote with Pillow and tifffile.

#include "data/codecs/decode.h"

#include <algorithm>

#include <opencv2/imgcodecs.hpp>
#include <zlib.h>

#include "core/support/random.h"
#include "data/codecs/pixels.h"
#include "tests/support/files.h"
#include "tests/support/images.h"

namespace passl::test {
namespace {

using namespace std::string_literals;

std::string encoded(const std::string& ending, Size size, const std::vector<int>& options = {}) {
  Image noise = noise_image(size, {}, 0);
  std::vector<uint8_t> bytes;
  cv::imencode(ending, cv::Mat(size.height, size.width, CV_8UC3, noise.row(0).data()), bytes,
               options);
  return {bytes.begin(), bytes.end()};
}

std::string fault_in(const std::string& file, const Demand& demand = {}) {
  Image buffer;
  try {
    decode_picture(file, {}, demand, buffer);
  } catch (const BadImage& bad) {
    return bad.what();
  }
  return "";
}

TEST(Decode, GivesPillowsUprightRgbFromEveryFormatAndMode) {
  const SafetensorsFile expected = fixture("files");
  int files = 0;
  for (const std::string& name : expected.names()) {
    if (!name.starts_with("rgb.")) continue;
    Image image = decode_rgb(sample_file(name.substr(4)));
    EXPECT_EQ(image.view().size.height, expected.type(name).shape[0]) << name;
    EXPECT_LE(distance(pixels_of(image.view()), values_of(expected, name)),
              name.find("jpeg") != std::string::npos ? 1 : 0)
        << name;
    ++files;
  }
  EXPECT_GE(files, 29);
}

// The build links OpenCV's codecs in its own way (cmake/image_codecs.cmake).
TEST(Decode, ReadsTheRarerFormsThatOpenCvHas) {
  const auto pixels = [](const std::string& file) {
    Image image = decode_rgb(file);
    return pixels_of(image.view());
  };
  const Values noise = pixels(encoded(".png", {40, 36}));
  EXPECT_EQ(pixels(encoded(".ppm", {40, 36}, {cv::IMWRITE_PXM_BINARY, 0})), noise);
  EXPECT_EQ(pixels(encoded(".ras", {40, 36})), noise);
  EXPECT_EQ(pixels(encoded(".jp2", {40, 36})).size(), noise.size());

  // 4 x 1 pixels, run-length coded: three of palette entry 1, and one of entry 0.
  const std::string header =
      "BM\x44\0\0\0\0\0\0\0\x3E\0\0\0\x28\0\0\0\4\0\0\0\1\0\0\0\1\0\x08\0\1\0\0\0\6\0\0\0"s;
  EXPECT_EQ(
      pixels(header + std::string(8, '\0') + "\2\0\0\0\0\0\0\0\3\2\1\0\x1E\x14\x0A\0\3\1\1\0\0\1"s),
      (Values{10, 20, 30, 10, 20, 30, 10, 20, 30, 1, 2, 3}));
  // OpenCV would hand a file with this mark to GDAL.
  EXPECT_NE(fault_in(std::string(140, ' ') + "DTED" + std::string(400, ' ')), "");
}

TEST(Decode, KeepsEveryLevelAndBand) {
  const SafetensorsFile expected = fixture("files");
  int files = 0;
  for (const std::string& name : expected.names()) {
    if (!name.starts_with("values.")) continue;
    Image buffer;
    const ImageView image = decode_picture(sample_file(name.substr(7)), {}, {}, buffer).pixels;
    EXPECT_EQ(image.type.colors(), expected.type(name).shape[2]) << name;
    EXPECT_EQ(distance(pixels_of(image), values_of(expected, name)), 0) << name;
    ++files;
  }
  EXPECT_GE(files, 9);
}

TEST(Decode, GivesTheValuesOfRareButSoundFiles) {
  const SafetensorsFile expected = fixture("files");
  int files = 0;
  for (const std::string& name : expected.names()) {
    if (!name.starts_with("unusual.")) continue;
    SCOPED_TRACE(name);
    Image buffer;
    Image converted;
    ImageView image = decode_picture(sample_file(name.substr(8)), {}, {}, buffer).pixels;
    if (image.type.has_alpha) image = conform(image, {}, converted);
    ASSERT_EQ((Shape{image.size.height, image.size.width, image.type.channels}),
              expected.type(name).shape);
    EXPECT_LE(distance(pixels_of(image), values_of(expected, name)),
              name.ends_with("jpeg") ? 1 : 0);
    ++files;
  }
  EXPECT_EQ(files, 24);
  for (const char* name : {"volume_rgb", "volume_imagej"})
    EXPECT_THAT(fault_in(sample_file(name)), mentions("stack of images")) << name;
}

TEST(Decode, AFileThatLacksMoreThanItsEndIsRefused) {
  for (const char* name : {"no_end_png", "no_end_jpeg", "no_end_progressive_jpeg"}) {
    const std::string file = sample_file(name);
    for (size_t length = 0; length < file.size(); ++length)
      ASSERT_NE(fault_in(file.substr(0, length)), "") << name << " " << length;
  }
}

TEST(Decode, LevelsAreScaledByTheRangeOrRefused) {
  Image buffer;
  Image converted;
  const auto as = [&](const std::string& name, const PixelFormat& format) {
    return pixels_of(
        conform(decode_picture(sample_file(name), {}, {}, buffer).pixels, format, converted));
  };
  Values ramp = values_of(fixture("files"), "values.ramp_12");
  for (double& level : ramp) level /= 4095;
  EXPECT_LT(distance(as("ramp_12", {1, true, Interval{0, 4095}}), ramp), 1e-7);
  EXPECT_EQ(as("ramp", {3, false}).back(), 255);
  EXPECT_EQ(as("same_rgba_png", {4}).size(), 20 * 28 * 4);
  EXPECT_THROW(as("bands_13", {3}), BadImage);
  EXPECT_THROW(as("ramp", {13}), BadImage) << "a mask is no image of 13 bands";
  EXPECT_EQ(as("marked", {1, true}).front(), 0);
  const Values clipped = as("signed", {1, true, Interval{0, 100}});
  EXPECT_EQ(std::ranges::min(clipped), 0);
  EXPECT_EQ(std::ranges::max(clipped), 1);
  buffer = decode_rgb("P5 1 1 100\n\x64");
  EXPECT_EQ(buffer.row(0)[0], 255);
  EXPECT_THROW(as("signed", {3}), BadImage) << "it would be clipped";
}

TEST(Decode, APartOfAJpegIsThatPartOfTheWhole) {
  Random random(0);
  for (const std::string& file :
       {encoded(".jpg", {75, 101}), encoded(".jpg", {48, 64}, {cv::IMWRITE_JPEG_PROGRESSIVE, 1}),
        encoded(".jpg", {99, 35}, {cv::IMWRITE_JPEG_RST_INTERVAL, 2}), encoded(".jpg", {2, 3}),
        sample_file("cmyk_jpeg"), sample_file("grey_jpeg"), sample_file("turned_jpeg_6")}) {
    for (const Decoding& decoding : {Decoding{}, Decoding{.reduce_to = 8}}) {
      Image buffer;
      Image part;
      const Picture whole = decode_picture(file, decoding, {}, buffer);
      const auto below = [&](int count) { return static_cast<int>(random.below(count)); };
      for (int trial = 0; trial < 150; ++trial) {
        Box box{below(whole.size.height), below(whole.size.width), {}};
        box.size = {1 + below(whole.size.height - box.top), 1 + below(whole.size.width - box.left)};
        const Picture cropped =
            decode_picture(file, decoding, [&](Size /*size*/) { return box; }, part);
        ASSERT_EQ(distance(pixels_of(cropped.crop(box)), pixels_of(whole.crop(box))), 0)
            << whole.size.width << " wide, at " << box.top << ", " << box.left;
      }
    }
  }
}

TEST(Decode, ReducesAJpegNoFurtherThanAsked) {
  Image buffer;
  const std::string file = encoded(".jpg", {200, 100});
  EXPECT_EQ(decode_picture(file, {.reduce_to = 25}, {}, buffer).size, (Size{50, 25}));
  EXPECT_EQ(decode_picture(file, {.reduce_to = 26}, {}, buffer).size, (Size{100, 50}));
}

TEST(Decode, RefusesDamagedFilesWhateverPartIsWanted) {
  const std::string jpeg = encoded(".jpg", {64, 64});
  const auto half = [](const std::string& file) { return file.substr(0, file.size() / 2); };
  const Demand corner = [](Size /*size*/) { return Box{0, 0, {4, 4}}; };
  EXPECT_EQ(fault_in(jpeg + "trailer", corner), "");
  for (const std::string& file : {""s, "<html>"s, half(jpeg), jpeg.substr(0, 30),
                                  half(jpeg) + "\xFF\xD9", half(sample_file("progressive_jpeg")),
                                  half(sample_file("same_png")), half(sample_file("same_tiff")),
                                  half(sample_file("same_webp")), half(sample_file("same_bmp")),
                                  half(sample_file("same_ppm")), half(sample_file("bands_13"))}) {
    EXPECT_NE(fault_in(file, corner), "") << file.substr(0, 4) << file.size();
  }
}

TEST(Decode, SurvivesAnyDamage) {
  Random random(0);
  int refused = 0;
  for (const char* name :
       {"progressive_jpeg", "cmyk_jpeg", "turned_jpeg_6", "palette_png", "palette_tiff",
        "planar_13", "pages_13", "turned_webp", "gif", "animated_webp", "sparse_palette",
        "imagej_one_page", "ome_bands", "xmp_tiff"}) {
    const std::string whole = sample_file(name);
    for (int trial = 0; trial < 150; ++trial) {
      std::string file = whole;
      file[random.below(std::min<int64_t>(std::ssize(file), 400))] ^=
          static_cast<char>(1 << random.below(8));
      refused += fault_in(file).empty() ? 0 : 1;
    }
  }
  EXPECT_GT(refused, 200);
}

TEST(Decode, RefusesAHugeImageFromItsHeader) {
  std::string jpeg = encoded(".jpg", {8, 8});
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, "\x80\0\x80\0"s);
  std::string png = encoded(".png", {8, 8}).replace(16, 8, "\0\0\x80\0\0\0\x80\0"s);
  const uLong sum = crc32(0, reinterpret_cast<const Bytef*>(&png[12]), 17);
  for (unsigned i = 0; i < 4; ++i) png[29 + i] = static_cast<char>(sum >> (24 - 8 * i));
  std::string tiff = sample_file("signed");
  for (const size_t entry : {0, 1}) tiff.replace(18 + 12 * entry, 2, "\0\x80"s);
  for (const std::string& file :
       {jpeg, png, tiff, encoded(".bmp", {8, 8}).replace(18, 8, "\0\x80\0\0\0\x80\0\0"s),
        sample_file("turned_webp").replace(24, 6, "\xFF\x7F\0\xFF\x7F\0"s),
        "P6\n# big\n32768 32768\n255\n"s}) {
    EXPECT_THAT(fault_in(file), mentions("32768 x 32768", "limit")) << file.substr(0, 4);
  }
}

}  // namespace
}  // namespace passl::test
