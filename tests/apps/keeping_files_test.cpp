// Tests that no command spoils a file, or goes on with a run whose data has changed.

#include <algorithm>
#include <thread>

#include "core/support/files.h"
#include "tests/support/commands.h"
#include "tests/support/images.h"

namespace passl::test {
namespace {

class KeepingFiles : public CommandTest {
 protected:
  KeepingFiles() { run(on({"train"}, "run")); }

  static Words embedding(const std::string& data, const std::string& output) {
    return {"passl_embed", "--checkpoint", "run", "--data", data, "--output", output};
  }
};

TEST_F(KeepingFiles, OnlyAnEarlierOutputOfTheSameKindIsReplaced) {
  const Words exporting{"passl_export", "--checkpoint", "run", "--output"};
  const Words probing{"passl_probe", "--checkpoint", "run", "--train", "train"};
  const std::vector<std::pair<Words, std::string>> commands{
      {exporting, "a.safetensors"},
      {exporting, "a.onnx"},
      {exporting, "a.pkl"},
      {exporting, "a.pdparams"},
      {{"passl_embed", "--checkpoint", "run", "--data", "val", "--output"}, "a.npy"},
      {{"passl_data", "preview", "--data", "val", "--output"}, "a.png"},
      {probing + Words{"--csv"}, "a.csv"}};
  const std::string weights = PASSL_SOURCE_DIR "/tests/fixtures/weights/";
  const std::map<std::string, std::string> others{
      {"a.safetensors", read_file(weights + "half.safetensors")},
      {"a.pdparams", read_file(weights + "classifier.pdparams")},
      {"a.npy", read_file(PASSL_SOURCE_DIR "/tests/fixtures/stored/features.npy")},
      {"a.png", sample_file("same_png")}};
  for (const auto& [command, name] : commands) {
    for (int time = 0; time < 2; ++time) EXPECT_EQ(run(command + Words{name}).status, 0) << name;
    const std::string theirs = others.contains(name) ? others.at(name) : "checkpoint,of somebody";
    scratch.write(name, theirs);
    expect_refusal(command + Words{name}, name, "would overwrite");
    EXPECT_TRUE(content(name) == theirs) << name;
  }
  std::filesystem::copy(scratch / "run/last.safetensors", scratch / "state.safetensors");
  expect_refusal(exporting + Words{"state.safetensors"}, "would overwrite");
}

TEST_F(KeepingFiles, AnInputIsNeverReplaced) {
  ASSERT_EQ(run(embedding("val", "list.npy")).status, 0);
  expect_refusal(embedding("list.txt", "list.npy"), "list.txt", "in the data");
  const Words preview{"passl_data", "preview", "--data", "val", "--output", "val/red/p.png"};
  ASSERT_EQ(run(preview).status, 0);
  expect_refusal(preview, "p.png", "in the data");
}

TEST_F(KeepingFiles, AFileHasOneWriterAtATime) {
  {
    AtomicFile first(scratch / "x.npy");
    first.write("first");
    expect_refusal(embedding("val", "x.npy"), "another program is writing");
    first.commit();
  }
  EXPECT_EQ(content("x.npy"), "first");
  EXPECT_FALSE(is_there(scratch / "x.txt"));

  std::vector<std::jthread> writers;
  for (const char letter : {'a', 'b', 'c'}) {
    writers.emplace_back([&, letter] {
      for (int i = 0; i < 20; ++i) {
        write_atomically(scratch / "shared", std::string(100'000, letter));
        const std::string text = content("shared");
        EXPECT_EQ(std::ranges::count(text, text.at(0)), 100'000);
      }
    });
  }
}

TEST_F(KeepingFiles, ARunsLockIsOnAFileThatOtherHostsSee) {
  const FileLock held(scratch / "run/.train.lock", FileLock::wait);
  expect_refusal({"passl_train", "--resume", "run"}, "another passl_train");
}

TEST_F(KeepingFiles, ARunContinuesOnMovedOrMendedDataButNotOnChangedData) {
  std::filesystem::rename(scratch / "train", scratch / "moved");
  const Words resume{"passl_train", "--resume", "run", "--data", "moved", "-o", "max_steps=4"};
  EXPECT_EQ(run(resume).status, 0);
  scratch.write("moved/red/07.ppm", noisy_picture(999));
  expect_refusal(resume, "pixels or labels have changed");

  std::string rows;
  for (int i = 0; i < 17; ++i) rows += fmt::format("moved/red/{:02}.ppm,{}\n", i, i % 2);
  scratch.write("list.csv", rows);
  scratch.write("moved/red/03.ppm", "");
  ASSERT_EQ(run(on({"list.csv"}, "listed")).status, 0);
  scratch.write("moved/red/03.ppm", noisy_picture(3));
  EXPECT_EQ(run({"passl_train", "--resume", "listed", "-o", "max_steps=4"}).status, 0);
  scratch.write("list.csv", rows.replace(rows.size() - 2, 1, "1"));
  expect_refusal({"passl_train", "--resume", "listed"}, "pixels or labels have changed");
}

TEST_F(KeepingFiles, APackWithZeroedPixelsIsRefused) {
  run({"passl_data", "pack", "--data", "train", "--output", "a.pack"});
  scratch.write("a.pack", content("a.pack").replace(1000, 8000, 8000, '\0'));
  expect_refusal(embedding("a.pack", "x.npy"), "checksum");
  expect_refusal(on({"a.pack"}, "new"), "checksum");
}

TEST_F(KeepingFiles, AnyNameIsValidTextOnOneLine) {
  for (const char* name : {"caf\xE9", "a\u2028b", "c\vd", "e\nf"}) {
    for (int i = 0; i < 4; ++i)
      scratch.write(fmt::format("odd/{}/{}.ppm", name, i), noisy_picture(name[1] + i));
  }
  ASSERT_EQ(run(embedding("odd", "x.npy")).status, 0);
  EXPECT_THAT(content("x.txt"), mentions("/caf\\xe9/", "/a\\u2028b/", "/c\\u000bd/", "/e\\nf/"));
  run({"passl_probe", "--checkpoint", "run", "--train", "odd", "--predictions", "p.csv"});
  run(on({"odd/caf\xE9"}, "new") + Words{"batch_size=4", "method.queue_size=4"});
  for (const char* file : {"p.csv", "new/report.html"}) {
    EXPECT_THAT(content(file), mentions("caf\\xe9"));
    EXPECT_EQ(content(file).find('\xE9'), std::string::npos) << file;
  }
}

}  // namespace
}  // namespace passl::test
