// passl_data, and the other commands on unusual data.

#include "core/support/files.h"
#include "tests/support/commands.h"
#include "tests/support/images.h"

namespace passl::test {
namespace {

class Data : public CommandTest {
 protected:
  void add_damaged_files() const {
    scratch.write("train/red/empty.jpg", "");
    scratch.write("train/red/half.jpg", sample_file("grey_jpeg").substr(0, 400));
    scratch.write("train/blue/half.png", sample_file("same_png").substr(0, 200));
  }
};

TEST_F(Data, DamagedFilesAreNamedOnceOnAnyLayoutAndEndARunOnlyAboveTheThreshold) {
  add_damaged_files();
  for (const char* ranks : {"1", "2"}) {
    const Exit done = run(training(ranks) + Words{"max_steps=30", "--nproc", ranks});
    EXPECT_EQ(done.number("unreadable_images"), 3);
    for (const char* name : {"empty.jpg", "half.jpg", "half.png"}) {
      EXPECT_THAT(done.err, mentions(name));
      EXPECT_EQ(done.err.find(name), done.err.rfind(name)) << done.err;
    }
    EXPECT_THAT(done.err, testing::Not(mentions("libpng")));
  }
  EXPECT_NEAR(metric("1", "loss")[0], metric("2", "loss")[0], 1e-4);
  const Exit strict = run(training("strict") + Words{"max_steps=30", "data.max_unreadable=0.04"});
  EXPECT_EQ(strict.status, 1);
  EXPECT_THAT(strict.err, mentions("3 of the 54", "data.max_unreadable"));
  EXPECT_EQ(run(training("strict") + Words{"max_steps=30", "--resume"}).status, 0);
}

TEST_F(Data, CheckListsEachBadFile) {
  add_damaged_files();
  const Exit checked = run({"passl_data", "check", "--data", "train"});
  EXPECT_EQ(checked.status, 0);
  EXPECT_THAT(checked.out,
              mentions("empty.jpg: the file is empty", "half.png: the PNG data is cut short",
                       "3 of 54", "51 have 3 channels of 8 bits"));
  const Exit strict =
      run({"passl_data", "check", "--data", "train", "--json", "-o", "data.max_unreadable=0"});
  EXPECT_EQ(strict.status, 2);
  EXPECT_EQ(strict.number("unreadable_images"), 3);
  EXPECT_EQ(run({"passl_data", "--data", "train"}).status, 2);
  EXPECT_EQ(run({"passl_data", "--help"}).status, 0);
}

TEST_F(Data, ARunContinuesOnItsPackBitForBitButNotOnACappedOne) {
  add_damaged_files();
  ASSERT_EQ(run({"passl_data", "pack", "--data", "train", "--output", "all.pack"}).status, 0);
  ASSERT_EQ(
      run({"passl_data", "pack", "--data", "train", "--output", "small.pack", "--max-size", "6"})
          .status,
      0);
  EXPECT_THAT(run({"passl_data", "check", "--data", "small.pack"}).out,
              testing::AllOf(testing::ContainsRegex("height( +6){5}\n"),
                             mentions("3 classes", "half.png")));
  EXPECT_EQ(run({"passl_data", "pack", "--data", "train", "--output", "all.pack"}).status, 2);
  run(on({"train"}, "files") + Words{"max_steps=8", "data.cache=false"});
  run(on({"train"}, "mixed") + Words{"data.cache=true"});
  EXPECT_THAT(run(on({"small.pack"}, "mixed") + Words{"--resume"}).err, mentions("other images"));
  run(on({"all.pack"}, "mixed") + Words{"max_steps=8", "--resume"});
  EXPECT_EQ(content("mixed/backbone.safetensors"), content("files/backbone.safetensors"));
}

TEST_F(Data, TheSamePictureInEachLosslessFormatHasTheSameEmbedding) {
  run(on({"train", "val"}, "run"));
  for (const std::string& name : fixture("files").names()) {
    if (name.starts_with("file.same"))
      scratch.write("formats/" + name + ".JPEG", sample_file(name.substr(5)));
  }
  const std::vector<Values> rows = embeddings("run", "formats");
  ASSERT_GE(rows.size(), 11);
  for (const Values& row : rows) EXPECT_LT(relative_error(row, rows[0]), 1e-6);
  EXPECT_GT(relative_error(embeddings("run", "val")[0], rows[0]), 1e-3);
}

TEST_F(Data, BandsDepthAndShapeAreFittedAndTravelWithTheCheckpoint) {
  for (int i = 0; i < 9; ++i)
    scratch.write(fmt::format("bands/{}.tif", i), sample_file("bands_13"));
  for (const char* precision : {"fp32", "fp64"}) {
    const Exit done = run(on({"bands"}, precision) +
                          Words{"data.augment=satellite", "data.augment.color_jitter.contrast=0.1",
                                "data.image_size=[8, 12]", std::string("precision=") + precision});
    ASSERT_EQ(done.status, 0) << done.err;
    EXPECT_THAT(done.err, mentions("data.channels = 13", "data.depth = float",
                                   "data.range = [0, 9999]", "data.mean = [0.5"));
  }
  EXPECT_NEAR(metric("fp32", "loss")[0], metric("fp64", "loss")[0], 1e-3);
  EXPECT_EQ(SafetensorsFile(scratch / "fp32/backbone.safetensors").type("conv1.weight").shape,
            (Shape{4, 13, 3, 3}));
  scratch.write("others/1.tif", sample_file("planar_13"));
  scratch.write("others/2.tif", sample_file("pages_13"));
  scratch.write("others/3.png", sample_file("same_png"));  // refused: it has three channels
  const std::vector<Values> rows = embeddings("fp32", "others", {"--max-unreadable", "0.4"});
  ASSERT_EQ(rows.size(), 2);
  EXPECT_LT(relative_error(rows[0], embeddings("fp32", "bands")[0]), 1e-6);
  EXPECT_EQ(run({"passl_train", "--resume", "fp32", "-o", "max_steps=4"}).status, 0);
}

TEST_F(Data, TwelveBitsAreStretchedAndNoLevelIsLost) {
  for (int i = 0; i < 8; ++i) scratch.write(fmt::format("scans/{}.png", i), sample_file("ramp_12"));
  const Exit done = run(on({"scans"}, "run") + Words{"data.augment=medical", "data.channels=1"});
  EXPECT_THAT(done.err, mentions("data.range = [0, 4095]", "data.mean = [0.5]"));
  // Flat images one level apart, which eight bits could not tell apart.
  for (const char level : {'\x10', '\x11'}) {
    std::string file = "P5\n18 18\n65535\n";
    for (int i = 0; i < 18 * 18; ++i) file += {'\x08', level};
    scratch.write(fmt::format("flat/{:d}.pgm", level), file);
  }
  const std::vector<Values> rows = embeddings("run", "flat");
  EXPECT_GT(distance(rows.at(0), rows.at(1)), 0);
}

TEST_F(Data, WhatARangeOrAnAlphaChannelLosesIsWarnedOf) {
  run(on({"train"}, "run"));
  const auto embed = [&](const std::string& file, const Words& more) {
    scratch.write("one.png", sample_file(file));
    return run(Words{"passl_embed", "--checkpoint", "run", "--data", "one.png", "--output",
                     "x.npy"} +
               more)
        .err;
  };
  EXPECT_THAT(embed("ramp_12", {"--range", "0,65535"}), mentions("nearly flat"));
  EXPECT_THAT(embed("ramp_12", {"--range", "0,4095"}), testing::Not(mentions("warning")));
  EXPECT_THAT(embed("ramp", {"--range", "0,4095"}), mentions("beyond the range"));
  EXPECT_THAT(embed("same_rgba_tiff", {}), mentions("alpha", "data.channels"));
}

TEST_F(Data, PreviewDrawsEachViewAndBenchTimesThem) {
  const Words local{"--data", "train", "-o", "data.image_size=64", "data.local_crops.count=3"};
  ASSERT_EQ(run(Words{"passl_data", "preview", "--count", "2"} + local).status, 0);
  Image sheet = decode_rgb(content("preview.png"));
  EXPECT_EQ(sheet.view().size, (Size{6 + 2 * 134, 6 + 7 * 134}));
  const Exit timed =
      run(Words{"passl_data", "bench", "--json", "--threads", "2", "--seconds", "0.05"} + local);
  EXPECT_GT(timed.number("images_per_s"), 0);
  EXPECT_EQ(timed.number("views"), 5);
  EXPECT_THAT(run(training("run") + Words{"data.local_crops.count=3"}).err,
              mentions("only two views"));
  EXPECT_THAT(run(training("run") + Words{"data.augment=xray"}).err,
              mentions("medical, photos, satellite"));
}

TEST_F(Data, ARangeThatContradictsTheCheckpointIsFlagged) {
  for (int i = 0; i < 8; ++i) scratch.write(fmt::format("scans/{}.png", i), sample_file("ramp_12"));
  ASSERT_EQ(run(on({"scans"}, "run")).status, 0);
  EXPECT_THAT(run({"passl_embed", "--checkpoint", "run", "--data", "scans", "--output", "x.npy",
                   "--range", "0,8191"})
                  .err,
              mentions("4095", "8191"));
}

}  // namespace
}  // namespace passl::test
