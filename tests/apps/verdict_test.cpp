// Tests passl_probe's intervals and verdicts, its folds and groups, its page and its cache.

#include <map>
#include <set>
#include <sstream>

#include <nlohmann/json.hpp>

#include "core/support/files.h"
#include "core/support/random.h"
#include "tests/support/commands.h"

namespace passl::test {
namespace {

/// Returns a grey TIFF file of 12 by 12 floats, from 0 to 900.
std::string tiff_of_digits() {
  std::string file("II*\0\x08\0\0\0\x08\0", 10);
  const auto append = [&](auto value) {
    file.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  // The tags give the size, the bits, the colours, the strip's place and size, and the format.
  for (const auto& [tag, value] : std::map<uint32_t, uint32_t>{
           {256, 12}, {257, 12}, {258, 32}, {262, 1}, {273, 110}, {277, 1}, {279, 576}, {339, 3}}) {
    for (const uint32_t word : {tag | 4U << 16U, 1U, value}) append(word);
  }
  append(0U);
  for (int i = 0; i < 144; ++i) append(static_cast<float>(i % 10) * 99.5F);
  return file;
}

class Verdicts : public CommandTest {
 protected:
  void SetUp() override { ASSERT_EQ(run(training("run") + Words{"max_steps=0"}).status, 0); }

  /// Returns the command, with a cache in the scratch folder.
  Words probing(const Words& more) const {
    return Words{"/usr/bin/env",
                 "XDG_CACHE_HOME=" + std::string(scratch / "cache"),
                 std::string(PASSL_BIN_DIR) + "/passl_probe",
                 "--json",
                 "--checkpoint",
                 "run"} +
           more;
  }
  nlohmann::json scores(const Words& more) const {
    const Exit exit = run(probing(more));
    EXPECT_EQ(exit.status, 0) << exit.err;
    return nlohmann::json::parse(exit.out);
  }

  /// Writes four similar scans of each patient, and returns the rows of a list. A patient has a
  /// colour of their own, which says nothing about the class.
  std::string write_patients(int first, int count) const {
    std::string rows;
    for (int patient = first; patient < first + count; ++patient) {
      Random random(patient);
      std::vector<int> color(3);
      for (int& value : color) value = static_cast<int>(50 + random.below(150));
      for (int scan = 4 * patient; scan < 4 * patient + 4; ++scan) {
        scratch.write(fmt::format("scans/{}.ppm", scan), noisy_picture(scan, 12, color));
        rows +=
            fmt::format("scans/{}.ppm,{},p{}\n", scan, patient % 2 == 0 ? "ill" : "well", patient);
      }
    }
    return rows;
  }
  void write_list(const std::string& name, const std::string& rows) const {
    scratch.write(name, "path,label,Patient\n" + rows);
  }

  std::vector<std::filesystem::path> cached_files() const {
    return {std::filesystem::directory_iterator(scratch / "cache/passl/features"), {}};
  }
};

TEST_F(Verdicts, ABlindModelIsWorseAndTheSameModelIsUnclear) {
  const Words erasing{"optimizer={lr: 1, weight_decay: 1, momentum: 0, clip_grad_norm: 1e-30}",
                      "schedule.warmup_epochs=0", "max_steps=3"};
  ASSERT_EQ(run(training("blind") + erasing).status, 0);
  const auto json = scores({"blind", "run", "--train", "train", "--csv", "s.csv", "--fractions",
                            "0.5", "--repeats", "2"});
  EXPECT_EQ(json["folds"], 5);
  EXPECT_EQ(json["val_images"], 51);
  EXPECT_EQ(json["linear_top1"], 100);
  EXPECT_EQ(json["linear_auroc"], 100);
  EXPECT_NEAR(json["linear_top1_interval"][0].get<double>(), 90, 1);
  EXPECT_EQ(json["linear_top1_interval"][1], 100);
  const auto& rows = json["checkpoints"];
  EXPECT_FALSE(rows[0].contains("versus_first"));
  EXPECT_EQ(rows[1]["versus_first"]["verdict"], "worse");
  EXPECT_EQ(rows[1]["fractions"][0]["versus_first"]["verdict"], "worse");
  EXPECT_NEAR(rows[1]["versus_first"]["difference"].get<double>(),
              rows[1]["linear_top1"].get<double>() - 100, 1e-9);
  EXPECT_EQ(rows[2]["versus_first"]["verdict"], "unclear");
  EXPECT_THAT(content("s.csv"), mentions("linear_top1_low", ",worse\n", ",unclear\n"));
  expect_refusal(probing({"--train", "train", "--val", "val", "--folds", "3"}), "--folds");
}

TEST_F(Verdicts, AnImageThatOneModelCannotReadIsLeftOutForAll) {
  ASSERT_EQ(run(training("ranged") + Words{"max_steps=0", "data.range=[0, 900]"}).status, 0);
  // Only a model with a range can read floats above 1 that are not whole.
  scratch.write("scans/floats.tif", tiff_of_digits());
  write_list("all.csv", write_patients(0, 10) + "scans/floats.tif,ill,p0\n");
  const auto alone = scores({"--train", "all.csv"});
  const auto rows = scores({"ranged", "run", "--train", "all.csv"})["checkpoints"];
  const Exit reversed = run({"passl_probe", "--checkpoint", "ranged", "run", "--train", "all.csv",
                             "--json", "--no-cache"});
  EXPECT_THAT(reversed.err, mentions("all the models leave out 1 image that run cannot read"));
  EXPECT_EQ(reversed.number("val_images"), 40);
  for (const auto& row : rows) {
    EXPECT_EQ(row["val_images"], 40);
    EXPECT_EQ(row["unreadable_images"], 1);
  }
  EXPECT_EQ(rows[0]["per_class"], alone["per_class"]);
  EXPECT_EQ(rows[2]["versus_first"]["difference"], 0);
}

TEST_F(Verdicts, APatientStaysInOneFoldWhateverItIsCalled) {
  const std::string rows = write_patients(0, 24);
  write_list("all.csv", rows);
  const Words grouped{"--group-column", "patient", "--knn-k", "1", "--train"};
  const auto honest = scores(grouped + Words{"all.csv", "--predictions", "p.csv"});
  const auto leaky = scores({"--train", "all.csv", "--knn-k", "1"});
  EXPECT_EQ(honest["val_groups"], 24);
  EXPECT_GT(leaky["knn_top1_interval"][0], 50) << "better than chance, by the leak alone";
  EXPECT_LT(honest["knn_top1_interval"][0], 50);
  const auto width = [](const nlohmann::json& json) {
    return json["linear_top1_interval"][1].get<double>() -
           json["linear_top1_interval"][0].get<double>();
  };
  EXPECT_GT(width(honest), 1.3 * width(leaky));

  std::istringstream lines(content("p.csv"));
  std::string line;
  std::getline(lines, line);
  std::map<int, std::set<char>> folds;
  for (int scan = 0; std::getline(lines, line); ++scan) {
    EXPECT_THAT(line, mentions(fmt::format("scans/{}.ppm", scan)));
    folds[scan / 4].insert(line.back());
  }
  EXPECT_EQ(folds.size(), 24);
  for (const auto& [patient, own] : folds) EXPECT_EQ(own.size(), 1) << patient;

  write_list("again.csv", "scans/0.ppm,ill,alias\n" + rows);
  EXPECT_EQ(scores(grouped + Words{"again.csv"})["linear_top1_interval"],
            honest["linear_top1_interval"]);
  EXPECT_EQ(scores(grouped + Words{"all.csv", "--holdout", "0.25"})["val_groups"], 6);
}

TEST_F(Verdicts, AGroupOfTheValidationSetIsNotFitted) {
  const std::string own = write_patients(0, 8);
  const std::string shared = write_patients(8, 1);
  const size_t first_row = shared.find('\n') + 1;
  write_list("clean.csv", own);
  write_list("leaky.csv", own + shared.substr(first_row));
  write_list("val.csv", shared.substr(0, first_row) + write_patients(9, 4));
  const Words grouped{"--group-column", "Patient", "--val", "val.csv", "--train"};
  auto leaky = scores(grouped + Words{"leaky.csv"});
  EXPECT_EQ(leaky["overlap_images"], 3);
  leaky["overlap_images"] = 0;
  EXPECT_EQ(leaky, scores(grouped + Words{"clean.csv"}));

  expect_refusal(probing({"--train", "train", "--group-column", "patient"}), "not a list");
  expect_refusal(probing({"--train", "val.csv", "--group-column", "site"}), "'site'", "Patient");
  expect_refusal(probing({"--train", "val.csv", "--group-column", "label"}), "too few groups");
  write_list("gap.csv", own + "scans/32.ppm,ill,\n");
  expect_refusal(probing(grouped + Words{"gap.csv"}), "scans/32.ppm");
}

TEST_F(Verdicts, ThePageShowsAWrongLabelAndReplacesOnlyItsOwnKind) {
  scratch.write("train/blue/<i>red.ppm", noisy_picture(999, 12, {200, 50, 50}));
  for (int time = 0; time < 2; ++time) scores({"--train", "train", "--report", "page.html"});
  EXPECT_THAT(content("page.html"),
              mentions("5-fold cross-validation of 52 images", "<polyline", "blue, taken for red",
                       "&#60;i&#62;red.ppm", "src=\"data:image/"));
  EXPECT_THAT(content("page.html"), testing::Not(mentions("<i>red")));
  ASSERT_EQ(run(on({"train"}, "other")).status, 0);
  expect_refusal(probing({"--train", "train", "--report", "other/report.html"}), "would overwrite");
}

TEST_F(Verdicts, CachedFeaturesChangeNothingAndAreNeverStale) {
  write_list("all.csv", write_patients(0, 10));
  const auto expect_encoded = [&](const Words& more, int images) {
    const Words command = probing(more + Words{"--train", "all.csv"});
    const Exit fresh = run(command + Words{"--no-cache"});
    const Exit exit = run(command);
    EXPECT_EQ(exit.out, fresh.out) << exit.err;
    EXPECT_THAT(fresh.err, mentions("features of 40 images in"));
    EXPECT_THAT(exit.err, mentions(images > 0 ? fmt::format("features of {} images in", images)
                                              : "features of 40 images from the cache"));
  };
  scores({"--train", "all.csv", "--no-cache"});
  scores({"--train", "all.csv", "--cache-gb", "1e-9"});
  EXPECT_TRUE(cached_files().empty());
  expect_encoded({}, 40);
  expect_encoded({"--seed", "1"}, 0);
  const std::filesystem::path file = cached_files().at(0);
  EXPECT_EQ(std::filesystem::status(file.parent_path()).permissions(),
            std::filesystem::perms::owner_all);
  EXPECT_THAT(run(probing({"--train", "all.csv", "--nproc", "2"})).out,
              mentions("\"val_images\":40"));

  for (const int scan : {0, 1})
    scratch.write(fmt::format("scans/{}.ppm", scan), noisy_picture(500 + scan));
  expect_encoded({}, 2);
  std::string damaged = read_file(file);
  const size_t bytes = damaged.size();
  write_atomically(file, damaged.replace(0, bytes / 2, bytes / 2, 'x'));
  EXPECT_EQ(scores({"--train", "all.csv"}), scores({"--train", "all.csv", "--no-cache"}));
  expect_encoded({"--precision", "bf16"}, 40);
  expect_encoded({"--image-size", "16"}, 40);
  std::filesystem::remove_all(scratch / "run");
  ASSERT_EQ(run(training("run") + Words{"max_steps=0", "seed=9"}).status, 0);
  expect_encoded({"--cache-gb", fmt::format("{}", 1.5e-9 * static_cast<double>(bytes))}, 40);
  size_t total = 0;
  for (const auto& path : cached_files()) total += std::filesystem::file_size(path);
  EXPECT_THAT(total, testing::AllOf(testing::Ge(bytes), testing::Le(3 * bytes / 2)));
}

}  // namespace
}  // namespace passl::test
