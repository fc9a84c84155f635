#include <opencv2/imgcodecs.hpp>
#include <zlib.h>

#include "core/files.h"
#include "data/dataset.h"
#include "data/decode.h"
#include "tests/support/files.h"

namespace passl::test {
namespace {

using testing::ElementsAre;
using namespace std::string_literals;

std::string encoded(const std::string& ending, const cv::Mat& image) {
  std::vector<uint8_t> bytes;
  cv::imencode(ending, image, bytes);
  return {bytes.begin(), bytes.end()};
}

std::vector<std::string> names_in(const Scratch& scratch) {
  const auto dataset = open_dataset(scratch.path());
  std::vector<std::string> names;
  names.reserve(dataset->size());
  for (int64_t i = 0; i < dataset->size(); ++i)
    names.push_back(dataset->name(i).substr(scratch.path().size() + 1));
  return names;
}

TEST(Decode, GivesRgbFromEveryFormat) {
  const cv::Mat orange(8, 16, CV_8UC3, cv::Scalar(20, 120, 240));  // OpenCV's order is BGR
  const cv::Mat with_alpha(8, 16, CV_8UC4, cv::Scalar(20, 120, 240, 77));
  const cv::Mat deep(8, 16, CV_16UC3, cv::Scalar(20 * 257, 120 * 257, 240 * 257));
  for (const std::string& file :
       {encoded(".jpg", orange), encoded(".jpg", orange) + "trailer", encoded(".png", orange),
        encoded(".bmp", orange), encoded(".tif", orange), encoded(".webp", orange),
        encoded(".png", with_alpha), encoded(".png", deep)}) {
    Image image;
    decode_image(file, image);
    EXPECT_EQ(image.view().size, (Size{8, 16}));
    const auto pixel = image.row(3).first(3);
    EXPECT_LE(distance({pixel.begin(), pixel.end()}, {240, 120, 20}), 2) << file.substr(0, 4);
  }
}

TEST(Decode, TurnsAPhotographUpright) {
  cv::Mat dark_left(16, 32, CV_8UC1, cv::Scalar(255));
  dark_left.colRange(0, 16) = 0;
  // An EXIF segment whose one tag is orientation 6: turn clockwise.
  const std::string exif =
      "\xFF\xE1\0\x22"
      "Exif\0\0MM\0\x2A\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0"s;
  Image image;
  decode_image(encoded(".jpg", dark_left).insert(2, exif), image);
  EXPECT_EQ(image.view().size, (Size{32, 16}));
  EXPECT_LT(image.row(0)[0], 10);
  EXPECT_GT(image.row(31)[0], 245);
}

TEST(Decode, RefusesDamagedFiles) {
  cv::Mat noise(64, 64, CV_8UC3);
  cv::randu(noise, 0, 256);
  const std::string jpeg = encoded(".jpg", noise);
  const std::string png = encoded(".png", noise);
  const std::string thumbnail = "\xFF\xE2\0\x06\xFF\xD8\xFF\xD9"s;
  for (const std::string& file :
       {""s, "<html>"s, jpeg.substr(0, jpeg.size() / 2), jpeg.substr(0, 30),
        jpeg.substr(0, jpeg.size() / 2).insert(2, thumbnail), png.substr(0, png.size() / 2),
        "P6\n99999 99999\n255\n"s}) {
    Image image;
    EXPECT_THROW(decode_image(file, image), BadImage) << file.size();
  }
}

TEST(Folder, FindsEachImageOnceWhereverItLies) {
  const Scratch scratch;
  for (const char* name : {"a.JPG", "x/y/z/b c.png", "x/é.webp", "notes.txt", ".hidden.jpg",
                           "x/._b.jpg", ".cache/c.jpg", "__MACOSX/d.jpg"}) {
    scratch.write(name, "");
  }
  std::filesystem::create_directory_symlink(scratch.path(), scratch / "x/loop");
  std::filesystem::create_directory_symlink(scratch / "x/y", scratch / "alias");
  EXPECT_THAT(names_in(scratch), ElementsAre("a.JPG", "x/y/z/b c.png", "x/é.webp"));
  EXPECT_TRUE(open_dataset(scratch.path())->labels().classes.empty());
}

TEST(Folder, TakesClassesFromTheFirstLevel) {
  const Scratch scratch;
  const Scratch elsewhere;
  for (const char* name :
       {"cat/1.png", "cat/more/2.png", "cat-like/1.png", ".ipynb_checkpoints/1.png"})
    scratch.write(name, "");
  elsewhere.write("1.png", "");
  std::filesystem::create_directory_symlink(elsewhere.path(), scratch / "dog");
  const Labels labels = open_dataset(scratch.path() + "/")->labels();
  EXPECT_THAT(labels.classes, ElementsAre("cat-like", "cat", "dog"));
  EXPECT_THAT(labels.of_image, ElementsAre(0, 1, 1, 2));
}

TEST(Folder, ThatIsMostlyUnreadableIsRefused) {
  const Scratch scratch;
  scratch.write("good.ppm", noisy_picture(0, 9));
  scratch.write("bad1.jpg", "");
  EXPECT_EQ(typical_side(*open_dataset(scratch.path())), 9);
  scratch.write("bad2.jpg", "");
  EXPECT_THAT(refusal([&] { typical_side(*open_dataset(scratch.path())); }),
              mentions("2 of the 3", "bad"));
}

std::string idx_images() {
  return "\0\0\x08\x03\0\0\0\x03\0\0\0\x01\0\0\0\x02"
         "abcdef"s;
}

std::string write_gzipped(const std::string& path, const std::string& content) {
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, content.data(), content.size());
  gzclose(file);
  return path;
}

TEST(Idx, ReadsImagesAndFindsLabelsBesideThem) {
  const Scratch scratch;
  const std::string path = write_gzipped(scratch / "t-images-idx3-ubyte.gz", idx_images());
  EXPECT_TRUE(open_dataset(path)->labels().classes.empty());
  scratch.write("t-labels-idx1-ubyte", "\0\0\x08\x01\0\0\0\x03\x07\x02\x07"s);
  const auto dataset = open_dataset(path);
  Image image;
  dataset->read(1, image);
  EXPECT_EQ(dataset->size(), 3);
  EXPECT_THAT(image.row(0), ElementsAre('c', 'c', 'c', 'd', 'd', 'd'));
  EXPECT_THAT(dataset->labels().classes, ElementsAre("2", "7"));
  EXPECT_THAT(dataset->labels().of_image, ElementsAre(1, 0, 1));
  scratch.write("t-labels-idx1-ubyte", "\0\0\x08\x01\0\0\0\x01\x07"s);
  EXPECT_THAT(refusal([&] { dataset->labels(); }), mentions("1 labels", "3 images"));
}

TEST(Idx, RefusesEveryTruncationAndAHeaderThatLies) {
  const Scratch scratch;
  const auto open = [&](const std::string& content) {
    return refusal([&] { open_dataset(scratch.write("broken", content)); });
  };
  const std::string gzipped = read_file(write_gzipped(scratch / "whole", idx_images()));
  for (const std::string& whole : {idx_images(), gzipped}) {
    for (size_t i = 0; i < whole.size(); ++i)
      EXPECT_THAT(open(whole.substr(0, i)), mentions("broken")) << i;
  }
  EXPECT_THAT(open("\0\0\x08\x03\xFF\xFF\xFF\xFF\0\0\x7F\0\0\0\x7F\0"s), mentions("damaged"));
}

}  // namespace
}  // namespace passl::test
