// Folders and shards: which files are images, and what their labels are.

#include <algorithm>
#include <fstream>

#include "core/support/files.h"
#include "core/support/random.h"
#include "data/inspect/identity.h"
#include "tests/support/files.h"
#include "tests/support/images.h"
#include "tests/support/tar.h"

namespace passl::test {
namespace {

using testing::ElementsAre;
using Files = std::vector<std::pair<std::string, std::string>>;

class Trees : public testing::Test {
 protected:
  static std::unique_ptr<const Dataset> shard_of(const Files& files, const std::string& path) {
    std::string bytes;
    for (const auto& [name, content] : files) bytes += tar_member(name, content);
    write_atomically(path, bytes + tar_end());
    return open_dataset(path);
  }

  /// Makes the tree out of empty files.
  std::unique_ptr<const Dataset> folder_of(const std::vector<std::string>& names,
                                           const Decoding& decoding = {}) {
    const std::string root = std::to_string(++folders);
    for (const std::string& name : names) scratch.write(fmt::format("{}/{}", root, name), "");
    return open_dataset(scratch / root, decoding);
  }

  static std::vector<std::pair<ImageId, std::string>> content_of(const Dataset& dataset) {
    const std::vector<ImageId> ids = identify(dataset, spread_indices(dataset.size(), 1000), 1);
    std::vector<std::string> classes = classes_of(dataset);
    classes.resize(ids.size(), "(no labels)");
    std::vector<std::pair<ImageId, std::string>> images;
    images.reserve(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) images.emplace_back(ids[i], classes[i]);
    return images;
  }

  Scratch scratch;
  int folders = 0;
  const std::string picture = noisy_picture(0, 4);
};

Files random_tree(Random& random) {
  const std::array wrappers{"", "all/", "data/set/"};
  const std::string wrapper = wrappers.at(random.below(3));
  const bool has_splits = random.chance(0.3);
  const bool has_sidecars = random.chance(0.3);
  const int64_t depth = random.below(4);
  Files files;
  for (int i = 0; i < 14; ++i) {
    std::string stem = wrapper + (has_splits ? (i % 2 == 0 ? "train/" : "test/") : "");
    for (int64_t level = 0; level < depth; ++level) stem += fmt::format("f{}/", random.below(3));
    stem += std::to_string(i);
    files.emplace_back(stem + ".ppm", noisy_picture(i, 3));
    if (has_sidecars) files.emplace_back(stem + ".cls", std::to_string(random.below(3)));
    if (random.chance(0.1)) files.emplace_back(stem + "_mask.ppm", noisy_picture(100 + i, 3));
    if (random.chance(0.1)) files.emplace_back(stem + ".npy", "");
  }
  return files;
}

TEST_F(Trees, AnyShardingOfOneGivesItsImagesAndLabels) {
  Random random(0);
  int labelled = 0;
  for (int trial = 0; trial < 60; ++trial) {
    const Scratch place;
    Files files = random_tree(random);
    for (const auto& [name, content] : files) place.write("folder/" + name, content);
    std::ranges::sort(files);
    for (int64_t i = 1; trial % 2 == 1 && i < std::ssize(files); ++i)
      std::swap(files[i], files[random.below(i + 1)]);
    std::vector<std::string> shards(1);
    for (const auto& [name, content] : files) {
      if (random.chance(0.2)) shards.emplace_back();
      shards.back() += tar_member(name, content);
    }
    for (size_t i = 0; i < shards.size(); ++i)
      place.write(fmt::format("shards/{:02}.tar", i), shards[i] + tar_end());

    const auto folder = open_dataset(place / "folder");
    const auto sharded = open_dataset(place / "shards");
    ASSERT_THAT(content_of(*sharded), testing::UnorderedElementsAreArray(content_of(*folder)))
        << trial;
    ASSERT_EQ(sharded->omissions().total(), folder->omissions().total()) << trial;
    ASSERT_EQ(folder->size(), 14);
    if (files[0].first.find('/') != std::string::npos) {
      ASSERT_EQ(content_of(*sharded), content_of(*folder)) << "in its order, too";
    }
    labelled += folder->labels().classes.size() > 1 ? 1 : 0;
  }
  EXPECT_GT(labelled, 40);
}

TEST_F(Trees, WebDatasetsSamplesAreConsecutiveFilesWithOneKey) {
  const auto classes = [&](const Files& files) {
    return classes_of(*shard_of(files, scratch / "a.tar"));
  };
  EXPECT_THAT(classes({{"0.png", ""},
                       {"0.cls", "a"},
                       {"1.png", ""},
                       {"1.cls", "c"},
                       {"0.cls", "b"},
                       {"0.png", ""},
                       {"0.cls", "d"},
                       {"0.png", ""}}),
              ElementsAre("a", "c", "b", "d"));
  EXPECT_THAT(classes({{"0.input.png", ""},
                       {"0.output.cls", "a"},
                       {"1.PNG", ""},
                       {"1.CLS", "b"},
                       {"2.png", ""}}),
              ElementsAre("a", "b", ""));
  EXPECT_THAT(classes({{"__meta__/cover.png", ""}, {"a/0.png", ""}, {"b/0.png", ""}}),
              ElementsAre("a", "b"));
  EXPECT_THAT(classes({{"0.png", ""},
                       {"0.cls", "7"},
                       {"1.png", ""},
                       {"1.cls", "7 "},
                       {"2.png", ""},
                       {"2.cls", "07"}}),
              ElementsAre("7", "7", "7"));
  EXPECT_THAT(classes({{"shard0/0.png", ""},
                       {"shard0/0.json", R"({"box": {"label": 1}, "label": "a"})"},
                       {"shard1/1.png", ""},
                       {"shard1/1.json", R"({"label": 3})"}}),
              ElementsAre("a", "3"));
}

TEST_F(Trees, SplitsAreNoClasses) {
  EXPECT_THAT(
      classes_of(*folder_of({"test/1.png", "train/cat/1.png", "train/dog/1.png", "val/cat/1.png"})),
      ElementsAre("", "cat", "dog", "cat"));
  EXPECT_THAT(folder_of({"Testing/1.png", "Training/1.png"})->labels().obstacle,
              mentions("are splits"));
  EXPECT_THAT(classes_of(*folder_of({"bus/1.png", "train/1.png"})), ElementsAre("bus", "train"));
}

TEST_F(Trees, MasksAreLeftOutAndCountedUnlessTheyAreAskedFor) {
  for (const std::vector<std::string>& names : std::vector<std::vector<std::string>>{
           {"images/1.png", "masks/1.png"},
           {"train/1.jpg", "train_masks/deep/1.png"},
           {"a/1.jpg", "a/1_mask.png"},
           {"b (1).png", "b (1)_mask_2.png"},
           {"7_sat.jpg", "7_mask.png"},
           {"test/crack/0.png", "ground_truth/crack/0_mask.png"}}) {
    const auto dataset = folder_of(names);
    ASSERT_EQ(dataset->size(), 1) << names[1];
    EXPECT_THAT(dataset->name(0), testing::EndsWith(names[0]));
    EXPECT_THAT(omitted_from(*dataset), mentions("1 segmentation masks", names[1], "data.masks"));
    EXPECT_EQ(folder_of(names, {.takes_masks = true})->size(), 2);
  }
  EXPECT_EQ(folder_of({"mask/1.png", "no_mask/1.png", "gloves/1.png", "faces/1_mask.png"})->size(),
            4)
      << "these are classes";
}

TEST_F(Trees, FilesThatCannotBeReadAreCountedInFoldersAndShardsAlike) {
  const auto shard = shard_of({{"0.jp2", ""},
                               {"1.gif", ""},
                               {"2.npy", ""},
                               {"3.NPY", ""},
                               {"IM0004", ""},
                               {"notes.txt", ""}},
                              scratch / "a.tar");
  const auto folder = folder_of({"0.jp2", "1.gif", "2.npy", "3.NPY", "IM0004", "notes.txt"});
  for (const Dataset* dataset : {shard.get(), folder.get()}) {
    EXPECT_EQ(dataset->size(), 2);
    EXPECT_EQ(dataset->omissions().total(), 3);
    EXPECT_THAT(omitted_from(*dataset), mentions("2 .npy files", "2.npy", "IM0004"));
  }
}

TEST_F(Trees, WhatLiesBesideTheImagesDoesNotReplaceThem) {
  EXPECT_THAT(folder_of({"images/0.npy", "images/1.npy", "masks/0.png", "masks/1.png"})->name(0),
              mentions("0.npy"));
  for (int i = 0; i < 20; ++i) {
    scratch.write(fmt::format("shards/{}.tar", i), tar_member("0.ppm", picture) + tar_end());
    scratch.write(fmt::format("shards/{}.npy", i), "");
  }
  scratch.write("shards/download.tar.gz", "");
  EXPECT_EQ(open_dataset(scratch / "shards")->name(19), scratch / "shards/9.tar#0.ppm");
}

TEST_F(Trees, AShardWhoseTailIsZerosIsCutShort) {
  std::string whole;
  for (int i = 0; i < 100; ++i) whole += tar_member(fmt::format("{}.ppm", i), picture);
  whole.resize(110 * 1024);  // as tar fills up its last record
  EXPECT_EQ(open_dataset(scratch.write("a.tar", whole))->size(), 100);
  std::fill(whole.begin() + 77'400, whole.end(), '\0');
  EXPECT_THAT(refusal([&] { open_dataset(scratch.write("a.tar", whole)); }), mentions("cut short"));
}

TEST_F(Trees, AShardMayHaveHugeAndSparseMembersALabelAndNoEnd) {
  constexpr int64_t kHuge = int64_t{8} << 30U;
  const std::string header = "P5 32 32 255 ";
  const auto octal = [](size_t value) { return fmt::format("{:011o}", value) + '\0'; };
  // One piece of 512 bytes is stored, and the rest of the file is a hole.
  const std::string map = octal(0) + octal(512) + octal(header.size() + 1024) + octal(0) +
                          std::string(49, '\0') + octal(header.size() + 1024);
  {
    std::ofstream file(scratch / "a.tar", std::ios::binary);
    file << tar_member("volume", "", 'V')
         << tar_header("a.bin", std::string("\x80\0\0\0\0\0\0\2\0\0\0\0", 12), '0');
    file.seekp(kHuge, std::ios::cur)
        << tar_member("pax", fmt::format("19 size={}\n", kHuge), 'x') << tar_member("b.bin", "");
    file.seekp(kHuge, std::ios::cur)
        << tar_member("sparse.pgm", header + std::string(512 - header.size(), 'x'), 'S', map)
        << tar_member("last.ppm", picture);
  }
  const auto dataset = open_dataset(scratch / "a.tar");
  ASSERT_EQ(dataset->size(), 2);
  Image image = read_rgb(*dataset, 0);
  EXPECT_EQ(image.row(0)[0], 'x');
  EXPECT_EQ(image.row(31)[0], 0);
  image = read_rgb(*dataset, 1);
  EXPECT_EQ(image.view().size, (Size{4, 4}));
}

}  // namespace
}  // namespace passl::test
