// Label tables as datasets publish them, and the hints that settle what they leave open.

#include "tests/support/files.h"
#include "tests/support/images.h"

namespace passl::test {
namespace {

using testing::ElementsAre;

class Tables : public testing::Test {
 protected:
  void touch(const std::vector<std::string>& names) const {
    for (const std::string& name : names) scratch.write(name, "");
  }

  std::unique_ptr<const Dataset> open(const std::string& text, const DataHints& hints = {},
                                      const char* name = "labels.csv") const {
    return open_dataset(scratch.write(name, text), {.hints = hints});
  }

  Scratch scratch;
};

TEST_F(Tables, ColumnsMayBeAlignedBySpaces) {
  touch({"in/a.png", "in/long name.png", "in/c.png"});
  const std::string headless = "in/a.png          1.0  mono\nin/long name.png  0.0  poly\n";
  EXPECT_THAT(open(headless)->labels().obstacle,
              mentions("2 (as in '1.0') or 3 (as in 'mono')", "--label-column"));
  EXPECT_THAT(classes_of(*open(headless, {.label_column = "2"})), ElementsAre("1", "0"));
  EXPECT_THAT(classes_of(*open("in/a.png 1 mono\r\nin/c.png 0 poly\r\n", {.label_column = "3"})),
              ElementsAre("mono", "poly"));
  EXPECT_THAT(classes_of(*open("id  file              label\n1   in/a.png          big cat\n2   "
                               "in/long name.png  dog\n")),
              ElementsAre("big cat", "dog"));
  EXPECT_THAT(refusal([&] { open(headless, {.label_column = "4"}); }),
              mentions("no column '4'", "from 1 to 3"));
}

TEST_F(Tables, IdsWithoutEndingsFindTheirFiles) {
  touch({"train/007.png", "train/b.2.JPG", "test/c.png"});
  for (const char* header : {"id,breed\n", "\uFEFFimage_id,label\r\n", "Id,Category\n",
                             "id_code,diagnosis\n", "isic_id,target\n", ""}) {
    const auto dataset = open(std::string(header) + "007,pug\nb.2,fox\ngone,pug\n");
    ASSERT_EQ(dataset->size(), 3) << header;
    EXPECT_EQ(dataset->name(0), scratch / "train/007.png");
    EXPECT_EQ(dataset->name(1), scratch / "train/b.2.JPG");
    EXPECT_THAT(classes_of(*dataset), ElementsAre("pug", "fox", "pug")) << header;
  }
}

TEST_F(Tables, ImagesInSeveralPlacesNeedARootOrTheListsName) {
  touch({"train_images/0.png", "train_images/1.png", "test_images/0.png", "test_images/1.png"});
  for (const std::string text : {"id,label\n0,a\n1,b\n", "file,label\n0.png,a\n1.png,b\n"}) {
    EXPECT_THAT(refusal([&] { open(text); }), mentions("test_images/", "train_images/", "--root"));
    EXPECT_EQ(open(text, {.root = scratch / "test_images"})->name(1),
              scratch / "test_images/1.png");
    EXPECT_EQ(open(text, {}, "train.csv")->name(1), scratch / "train_images/1.png");
    EXPECT_THAT(refusal([&] { open(text, {.root = scratch / "nowhere"}); }),
                mentions("not a folder"));
  }
}

TEST_F(Tables, AMissingFileChangesNeitherTheFolderNorTheKindOfTheOthers) {
  touch({"train/0.png", "train/2.png", "train/1.npy", "train/2.npy", "test/0.png", "test/1.png",
         "test/2.png"});
  const auto dataset = open("id,label\n0,a\n1,b\n2,a\n", {}, "train.csv");
  for (int i = 0; i < 3; ++i)
    EXPECT_EQ(dataset->name(i), scratch / ("train/" + std::to_string(i) + ".png"));
}

TEST_F(Tables, PicturesComeBeforeOtherColumnsOfImages) {
  touch({"0.dcm", "0.png"});
  EXPECT_EQ(open("original,shown,label\n0.dcm,0.png,a\n")->name(0), scratch / "0.png");
  const std::string headed = scratch.write("headed.csv", "path,shown,label\n0.dcm,0.png,a\n");
  EXPECT_EQ(open_dataset(headed)->name(0), scratch / "0.dcm");
  EXPECT_EQ(open_dataset(headed, {.version = 1})->name(0), scratch / "0.png");
}

TEST_F(Tables, APatternFindsTheClassInAFilesName) {
  touch({"cat.v2/cat.1.jpg", "cat.v2/dog.12.jpg", "cat.v2/unknown.jpg"});
  const auto with = [&](const char* pattern) {
    return open_dataset(scratch.path(), {.hints = {.label_pattern = pattern}});
  };
  EXPECT_THAT(classes_of(*with(R"(^(\w+)\.\d+)")), ElementsAre("cat", "dog", ""));
  EXPECT_THAT(classes_of(*with("cat|dog")), ElementsAre("cat", "dog", ""));
  EXPECT_THAT(with("bird")->labels().obstacle, mentions("matches no", "cat.1.jpg"));
  EXPECT_THAT(refusal([&] { with("(cat"); }), mentions("no regular expression"));
}

}  // namespace
}  // namespace passl::test
