// Tests files as people save them, and files past the limits in docs/formats.md.
#include <bit>

#include "recipe/yaml.h"
#include "tests/support/commands.h"
#include "tests/support/recipes.h"

namespace passl::test {
namespace {

std::string replaced(std::string text, const std::string& old, const std::string& fresh) {
  for (size_t at = 0; (at = text.find(old, at)) != std::string::npos; at += fresh.size())
    text.replace(at, old.size(), fresh);
  return text;
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST(SavedRecipe, MeansTheSameHoweverItWasSaved) {
  const Scratch scratch;
  const auto resolved = [&](const std::string& text) {
    return to_yaml(recipe_of(load_recipe(scratch.write("r.yaml", text)), {}, {}).resolved);
  };
  const std::string clean =
      "data:\n  train: /caf\xC3\xA9\n  augment:\n    - random_resized_crop\n    - {name: solarize, "
      "p: 0.5}\n"
      "optimizer:\n  weight_decay: 0.0001\n  nesterov: true\nmax_steps: null\nepochs: 10\n";
  std::string wide = "\xFF\xFE";
  for (const char letter : replaced(replaced(clean, "\xC3\xA9", "\xE9"), "\n", "\r\n"))
    wide += {letter, '\0'};
  for (const std::string& text :
       {"\xEF\xBB\xBF" + clean, replaced(clean, "\n", "\r\n"), wide, replaced(clean, ": ", ":\t"),
        replaced(clean, "0.0001", "1e-4"), replaced(clean, "0.0001", "'1.0E-4'"),
        replaced(clean, ": 10", ": \"10\""), replaced(clean, "true", "True"),
        replaced(clean, "true", "yes"), replaced(clean, "null", "~"),
        replaced(clean, "weight_decay: 0.0001",
                 "<<: &usual {weight_decay: 0.0001, nesterov: false}")}) {
    EXPECT_EQ(resolved(text), resolved(clean)) << text;
  }
  EXPECT_THAT(refusal([&] { resolved(replaced(clean, "  nesterov", "\tnesterov")); }),
              mentions("r.yaml:8", "tab"));
  EXPECT_THAT(refusal([&] { resolved(replaced(clean + "epochs: 3\n", "\n", "\r\n")); }),
              mentions("r.yaml:11", "already set", "r.yaml:10"));
  EXPECT_THAT(refusal([&] { resolved(replaced(clean, "  ", "\t")); }), mentions("r.yaml:2", "tab"));
  EXPECT_THAT(refusal([&] { resolved(replaced(clean, "  ", "\xC2\xA0\xC2\xA0")); }),
              mentions("r.yaml:", "no-break space"));
  EXPECT_THAT(refusal([&] { resolved(replaced(clean, "\n", "\r")); }),
              mentions("r.yaml:1", "carriage return"));
}

class Limits : public CommandTest {
 protected:
  /// The command gets 20 s and 1.5 GB of address space, of which its libraries take a good part.
  template <class... Parts>
  void expect_refusal(Words words, const Parts&... parts) const {
    words[0] = PASSL_BIN_DIR "/" + words[0];
    const Exit exit = run(
        Words{
            "/bin/sh", "-c",
            R"(ulimit -v 1500000; ulimit -t 20; OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 exec "$0" "$@")"} +
        words);
    EXPECT_EQ(exit.status, 2) << exit.err.substr(0, 500);
    EXPECT_THAT(exit.err.substr(0, 2000), mentions(parts...));
  }

  Words with_recipe(const std::string& text) const {
    return {"passl_train", "-c", scratch.write("r.yaml", text), "--data", "train"};
  }

  Words with_checkpoint(uint64_t length, const std::string& header) const {
    const auto start = std::bit_cast<std::array<char, 8>>(length);
    return {"passl_embed",
            "--checkpoint",
            scratch.write("c", std::string(start.begin(), start.end()) + header),
            "--data",
            "train",
            "--output",
            "x.npy"};
  }
};

TEST_F(Limits, OfRecipes) {
  expect_refusal({"passl_train", "-c", "/dev/zero"}, "/dev/zero is over 1.0 MB");
  expect_refusal(with_recipe("seed: " + repeated("[", 100) + repeated("]", 100)), "r.yaml:1",
                 "32 levels");
  expect_refusal(with_recipe("seed: " + repeated("[", 400'000)), "r.yaml:1");
  expect_refusal(with_recipe("{seed: 1},\n"), "r.yaml:1", "comma");
  expect_refusal(training("run") + Words{"data.image_size=[32], 48"}, "comma");
  std::string laughs = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 30; ++i) laughs += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  expect_refusal(with_recipe(laughs), "20000 values", "aliases");
  expect_refusal(
      with_recipe("a: &a " + repeated("x", 500'000) + "\nb: [" + repeated("*a, ", 15'000) + "]"),
      "aliases");
  for (int i = 0; i < 40; ++i)
    scratch.write(fmt::format("{}.yaml", i), fmt::format("base: {}.yaml", i + 1));
  expect_refusal(with_recipe("base: 0.yaml"), "over 32 long");
  expect_refusal(training("run") + Words{repeated("a.", 50'000) + "a=1"}, "32 parts");
}

TEST_F(Limits, OfSweepsImagesAndTensors) {
  const std::string ten = "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]";
  std::string grid = "base: moco.yaml\ngrid:\n";
  for (const char* key : {"seed", "epochs", "log_every", "max_steps", "backbone.width",
                          "method.dim", "optimizer.lr", "checkpoint_every"})
    grid += fmt::format("  {}: {}\n", key, ten);
  expect_refusal({"passl_sweep", "--config", scratch.write("s.yaml", grid), "--output", "sweep"},
                 "over 2000 trials");

  scratch.write("huge/a.ppm", "P6 60000 60000 255\n...");
  expect_refusal({"passl_train", "-c", "moco.yaml", "--data", "huge"}, "a.ppm", "60000");

  expect_refusal(with_checkpoint(uint64_t{1} << 40U, "{}"), "damaged");
  const std::string vast =
      R"({"a": {"dtype": "F32", "shape": [1000000, 1000000], "data_offsets": [0, 4000000000000]}})";
  expect_refusal(with_checkpoint(vast.size(), vast), "cut short");
  expect_refusal(with_checkpoint(17'000'000, repeated("[    ", 3'400'000)), "header is over 16 MB");
  const std::string deep = R"({"a": )" + repeated("[", 400'000) + repeated("]", 400'000) + "}";
  expect_refusal(with_checkpoint(deep.size(), deep), "header is not valid");
}

}  // namespace
}  // namespace passl::test
