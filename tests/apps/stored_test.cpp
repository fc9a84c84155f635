// Opens files that an earlier release wrote. They are never made again, because every later release
// must read them as they are.

#include "core/support/files.h"
#include "tests/support/commands.h"

namespace passl::test {
namespace {

class Stored : public CommandTest {
 protected:
  Stored() { std::filesystem::copy(PASSL_SOURCE_DIR "/tests/fixtures/stored", scratch / "old"); }

  /// The numbers after the header of an .npy file of floats.
  Values floats_in(const std::string& name) const {
    const std::string file = content(name);
    return decode(std::as_bytes(std::span(file)).subspan(file.find('\n', 10) + 1), DType::f32);
  }
};

TEST_F(Stored, ACheckpointAndAnExportGiveTheFeaturesThatTheyGaveOfAPack) {
  for (const char* file : {"old/last.safetensors", "old/export.safetensors"}) {
    const Exit exit = run({"passl_embed", "--checkpoint", file, "--data", "old/images.pack",
                           "--output", "x.npy", "--precision", "fp64"});
    ASSERT_EQ(exit.status, 0) << exit.err;
    EXPECT_LT(relative_error(floats_in("x.npy"), floats_in("old/features.npy")), 1e-6) << file;
  }
}

TEST_F(Stored, ACheckpointContinuesAsItDid) {
  const Exit exit = run({"passl_train", "--resume", "old/last.safetensors", "--data",
                         "old/images.pack", "--output", "new", "-o", "max_steps=6", "log_every=1"});
  ASSERT_EQ(exit.status, 0) << exit.err;
  const Values then = metric("old", "loss");
  EXPECT_LT(distance(metric("new", "loss"), {then.begin() + 3, then.end()}), 1e-9);
}

/// Its images have a mask, a GIF, transparency, and 16 bits with a no-data tag among 8-bit ones.
/// Its recipe has no warm-up and both rates. Each of those is read differently by default today.
class StoredDefaults : public Stored {
 protected:
  StoredDefaults() {
    std::filesystem::copy(PASSL_SOURCE_DIR "/tests/fixtures/stored_defaults", scratch / "two",
                          std::filesystem::copy_options::recursive);
  }

  void expect_as_then(const Words& command, const std::string& output) const {
    const Exit exit =
        run(command + Words{"--data", "two/images", "--output", output, "-o", "max_steps=6"});
    ASSERT_EQ(exit.status, 0) << exit.err;
    const Values now = metric(output, "loss");
    const Values then = metric("two", "loss");
    EXPECT_LT(distance({now.end() - 3, now.end()}, {then.begin() + 3, then.end()}), 1e-9) << output;
  }
};

TEST_F(StoredDefaults, ARunKeepsThemHoweverItIsContinued) {
  const std::string state = content("two/last.safetensors");
  for (const char* folder : {"in_place", "by_command"}) {
    scratch.write(fmt::format("{}/last.safetensors", folder), state);
    scratch.write(fmt::format("{}/config.yaml", folder), content("two/config.yaml"));
  }
  expect_as_then({"passl_train", "--resume"}, "in_place");
  expect_as_then({"passl_train", "--resume", "two/last.safetensors", "-o", "log_every=1"},
                 "branch");
  expect_as_then({"passl_train", "--resume", "-c", "two/recipe.yaml"}, "by_command");
  expect_as_then({"passl_train", "-c", "two/config.yaml"}, "repeated");
}

TEST_F(StoredDefaults, ItsCheckpointAndANewExportOfItGiveTheFeaturesThatItGave) {
  run({"passl_export", "--checkpoint", "two/last.safetensors", "--output", "export.safetensors"});
  std::filesystem::remove(scratch / "two/images/a/moving.gif");
  for (const char* file : {"two/last.safetensors", "export.safetensors"}) {
    embeddings(file, "two/images", {"--with-masks", "--precision", "fp64"});
    EXPECT_LT(relative_error(floats_in("x.npy"), floats_in("two/features.npy")), 1e-6) << file;
  }
}

TEST_F(StoredDefaults, ItsSweepGivesNewTrialsTheSameOnes) {
  std::filesystem::rename(scratch / "two/images", scratch / "images");
  std::filesystem::rename(scratch / "two/sweep", scratch / "sweep");
  scratch.write(
      "sweep.yaml",
      "base: two/recipe.yaml\nset: {data.train: images, max_steps: 6}\ngrid: {seed: [1, 0]}");
  const Exit exit = run({"passl_sweep", "--config", "sweep.yaml", "--output", "sweep"});
  ASSERT_EQ(exit.status, 0) << exit.err;
  EXPECT_LT(distance(metric("sweep/trials/002", "loss"), metric("two", "loss")), 1e-9);
}

}  // namespace
}  // namespace passl::test
