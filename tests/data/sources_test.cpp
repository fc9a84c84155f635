// Tests how each kind of source is opened, and how a damaged one is refused.

#include <thread>

#include <zlib.h>

#include "core/support/files.h"
#include "core/support/random.h"
#include "data/dataset.h"
#include "data/index/name_table.h"
#include "data/inspect/survey.h"
#include "tests/support/files.h"
#include "tests/support/images.h"

namespace passl::test {
namespace {

using testing::ElementsAre;
using namespace std::string_literals;

std::vector<std::string> names_in(const Scratch& scratch) {
  const auto dataset = open_dataset(scratch.path());
  std::vector<std::string> names;
  names.reserve(dataset->size());
  for (int64_t i = 0; i < dataset->size(); ++i)
    names.push_back(dataset->name(i).substr(scratch.path().size() + 1));
  return names;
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
       {"cat/1.png", "cat/more/2.png", "cat-like/1.png", ".ipynb_checkpoints/1.png", ".DS_Store"})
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
  EXPECT_EQ(survey(*open_dataset(scratch.path())).typical_side, 9);
  scratch.write("bad2.jpg", "");
  EXPECT_THAT(refusal([&] { survey(*open_dataset(scratch.path())); }),
              mentions("2 of the 3", "bad"));
}

TEST(Folder, IsListedFromTheCacheUntilAnythingChanges) {
  const Scratch scratch;
  const Scratch cache;
  setenv("XDG_CACHE_HOME", cache.path().c_str(), 1);
  for (int i = 0; i < 300; ++i) scratch.write(fmt::format("{}/deep/{}.png", i % 3, i), "");
  const auto size = [&] { return open_dataset(scratch.path())->size(); };
  EXPECT_EQ(size(), 300);
  EXPECT_FALSE(is_there(cache / "passl")) << "a folder that has only just changed may again";
  std::this_thread::sleep_for(std::chrono::seconds(2));
  const std::vector<std::string> listed = names_in(scratch);
  const std::filesystem::path index = *std::filesystem::directory_iterator(cache / "passl");
  const auto written = last_write_time(index);
  EXPECT_EQ(names_in(scratch), listed);
  EXPECT_EQ(last_write_time(index), written);

  const std::string whole = read_file(index);
  write_atomically(index, whole.substr(0, whole.size() - 20));
  EXPECT_EQ(names_in(scratch), listed);
  const auto before = std::filesystem::last_write_time(scratch / "1/deep");
  scratch.write("1/deep/new.png", "");
  std::filesystem::last_write_time(scratch / "1/deep", before);  // as rsync and tar do
  EXPECT_EQ(size(), 301);
  unsetenv("XDG_CACHE_HOME");
}

TEST(Roots, AreJoinedWithClassesMatchedByName) {
  const Scratch scratch;
  for (const char* name :
       {"r08/b/1.png", "r08/c/1.png", "r09/a/1.png", "r09/c/1.png", "r10/b/1.png"})
    scratch.write(name, "");
  for (const std::string& paths : {scratch / "r{08..10}", scratch / "r*", scratch / "r*/*/*.png",
                                   scratch / "r08\n" + scratch / "r{09,10}"}) {
    const auto dataset = open_dataset(paths);
    EXPECT_THAT(classes_of(*dataset), ElementsAre("b", "c", "a", "c", "b"));
    EXPECT_EQ(dataset->labels().classes.size(), 3);
    EXPECT_EQ(dataset->name(2), scratch / "r09/a/1.png");
  }
  EXPECT_THAT(refusal([&] { open_dataset(scratch / "r{08..11}"); }), mentions("r11"));
}

TEST(NameTable, GivesBackEveryName) {
  Random random(0);
  NameTable table;
  std::vector<std::string> names(500);
  for (std::string& name : names) {
    name = std::string(random.below(400), 'a') + std::to_string(random.below(30));
    table.add(name);
  }
  for (int64_t i = 0; i < 500; ++i) ASSERT_EQ(table[i], names[i]);
}

TEST(Tar, ReadsEachDialectWithItsLongNamesAndLabels) {
  for (const std::string dialect : {"ustar", "gnu", "pax"}) {
    const Scratch scratch;
    scratch.write("0.tar", sample_file("shard_" + dialect));
    scratch.write("1.tar", sample_file("shard_" + dialect));
    const auto dataset = open_dataset(scratch.path());
    EXPECT_THAT(classes_of(*dataset), ElementsAre("7", "3", "7", "3")) << dialect;
    EXPECT_THAT(dataset->name(3), mentions("1.tar#schön schön", "xxx.jpg"));
    Image image = read_rgb(*dataset, 2);
    EXPECT_EQ(pixels_of(image.view()), values_of(fixture("files"), "rgb.same_png"));
  }
}

TEST(Tar, OfAFolderHasItsLabelsAndFollowsLinks) {
  const Scratch scratch;
  const std::string tree = sample_file("shard_tree");
  const auto dataset = open_dataset(scratch.write("joined.tar", tree + tree));
  EXPECT_THAT(classes_of(*dataset), ElementsAre("ill", "ill", "ill", "ill", "well", "well"));
  for (int64_t i = 0; i < dataset->size(); ++i) EXPECT_NO_THROW(read_rgb(*dataset, i)) << i;
  EXPECT_THAT(classes_of(*open_dataset(scratch.write("dotted.tar", sample_file("shard_dotted")))),
              ElementsAre("x", "y"));
  scratch.write("preview.png", "");
  EXPECT_THAT(omitted_from(*open_dataset(scratch.path())), mentions("2 .tar files are left out"));
}

TEST(Tar, ThatIsCutOrHasADamagedHeaderIsRefused) {
  const Scratch scratch;
  const std::string whole = sample_file("shard_pax");
  const auto open = [&](const std::string& content) {
    return refusal([&] { open_dataset(scratch.write("a.tar", content)); });
  };
  for (size_t length = 0; length <= whole.find_last_not_of('\0'); length += 64) {
    if (length % 512 == 0) continue;  // between two members, it is an archive without end blocks
    ASSERT_THAT(open(whole.substr(0, length)), mentions("a.tar", "damaged")) << length;
  }
  for (size_t i = 0; i < 148; ++i) {
    std::string flipped = whole;
    flipped[i] ^= 1;
    ASSERT_THAT(open(flipped), mentions("a.tar", "damaged")) << i;
  }
  EXPECT_THAT(refusal([&] { open_dataset(scratch.write("a.tar.xz", "xz")); }),
              mentions("compressed", ".tar.gz"));
}

TEST(Cifar, ReadsBothKindsAndRefusesDamage) {
  const Scratch scratch;
  const std::string planes =
      std::string(1024, 'r') + std::string(1024, 'g') + std::string(1024, 'b');
  scratch.write("ten/data_batch_1.bin", "\x01" + planes);
  scratch.write("ten/data_batch_2.bin", "\0"s + planes + "\x01" + planes);
  scratch.write("ten/test_batch.bin", "\x01" + planes);
  scratch.write("ten/batches.meta.txt", "plane\ncar\n\n");
  EXPECT_THAT(classes_of(*open_dataset(scratch / "ten")), ElementsAre("car", "plane", "car"));
  const auto hundred = open_dataset(scratch.write("train.bin", "\x13\x63" + planes));
  EXPECT_THAT(classes_of(*hundred), ElementsAre("99"));
  Image image = read_rgb(*hundred, 0);
  EXPECT_THAT(image.row(31).last(3), ElementsAre('r', 'g', 'b'));
  for (const std::string& content :
       {""s, planes, "\x0A" + planes, "\x01" + planes + "\x01" + planes.substr(9)}) {
    EXPECT_THAT(refusal([&] { open_dataset(scratch.write("x.bin", content)); }),
                mentions("x.bin", "damaged"));
  }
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
  Image image = read_rgb(*dataset, 1);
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
