// Holds the code to what the docs say of it.

#include <map>
#include <regex>

#include "core/support/files.h"
#include "core/support/text.h"
#include "tests/support/files.h"
#include "tests/support/recipes.h"

namespace passl::test {
namespace {

namespace fs = std::filesystem;

std::vector<std::smatch> matches(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return {std::sregex_iterator(text.begin(), text.end(), expression), {}};
}

TEST(Project, ModulesIncludeOnlyWhatTheArchitecturePageAllows) {
  const std::map<std::string, std::string> libraries{
      {"oneapi", "oneDNN"},        {"omp.h", "OpenMP"},     {"cuda_runtime_api.h", "CUDA"},
      {"cuda_runtime.h", "CUDA"},  {"cudnn.h", "cuDNN"},    {"cublas_v2.h", "cuBLAS"},
      {"nccl.h", "NCCL"},          {"mpi.h", "MPI"},        {"opencv2", "OpenCV"},
      {"jpeglib.h", "libjpeg"},    {"png.h", "libpng"},     {"tiffio.h", "libtiff"},
      {"yaml-cpp", "yaml-cpp"},    {"zip.h", "libzip"},     {"boost", "Boost"},
      {"archive.h", "libarchive"}, {"gif_lib.h", "giflib"}, {"webp", "libwebp"},
      {"xxhash.h", "xxHash"},      {"curl", "libcurl"},     {"openssl", "OpenSSL"},
      {"Eigen", "Eigen"},          {"hnswlib", "hnswlib"},  {"charls", "CharLS"},
      {"openjpeg.h", "OpenJPEG"},  {"gdcmjpeg", "GDCM"},    {"gdcmDataSet.h", "GDCM"},
      {"utf8proc.h", "utf8proc"}};
  const std::string page = read_file(PASSL_SOURCE_DIR "/docs/architecture.md");
  const auto modules = matches(page, R"(\| `(\w+)` \|[^|\n]*\|([^|\n]*\|[^|\n]*)\|)");
  ASSERT_EQ(modules.size(), 11);
  for (const std::smatch& row : modules) {
    const std::string allowed = row.str(1) + row.str(2);
    for (const auto& file :
         fs::recursive_directory_iterator(PASSL_SOURCE_DIR / fs::path(row.str(1)))) {
      const std::string source = file.is_regular_file() ? read_file(file) : "";
      for (const std::smatch& include : matches(source, R"(#include (["<])([^/>]+))")) {
        const auto library = libraries.find(include.str(2));
        if (include.str(1) == "<" && library == libraries.end()) continue;
        EXPECT_THAT(allowed,
                    mentions(library != libraries.end() ? library->second : include.str(2)))
            << file;
      }
    }
  }
}

TEST(Project, TheManualsLinksLeadSomewhere) {
  std::vector<fs::path> pages{PASSL_SOURCE_DIR "/README.md"};
  for (const auto& page : fs::directory_iterator(PASSL_SOURCE_DIR "/docs")) pages.push_back(page);
  for (const fs::path& page : pages) {
    const std::string text = read_file(page);
    for (const std::smatch& link : matches(text, R"(\]\(([\w./-]*)#?([\w-]*)\))")) {
      const std::string target =
          link.length(1) > 0 ? read_file(page.parent_path() / link.str(1)) : text;
      std::vector<std::string> anchors{""};
      for (const std::smatch& heading : matches(target, "\n#+ (.*)")) {
        std::string& anchor = anchors.emplace_back(lowercase(heading.str(1)));
        std::ranges::replace(anchor, ' ', '-');
        std::erase_if(anchor, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; });
      }
      EXPECT_THAT(anchors, testing::Contains(link.str(2))) << page;
    }
  }
}

TEST(Project, EveryRecipeKeyIsInTheManual) {
  const std::string page = read_file(PASSL_SOURCE_DIR "/docs/recipes.md");
  const Recipe recipe = moco_with({"pretrained=any"});
  for (const Setting& item : recipe.resolved.children) {
    if (item.key == "method") continue;
    if (item.kind != Setting::map) {
      EXPECT_THAT(page, mentions("`" + item.key + "`"));
    }
    for (const Setting& inner : item.children)
      EXPECT_THAT(page, mentions("`" + item.key + "." + inner.key + "`"));
  }
}

/// Returns the part of `text` that begins with `start`, up to the next `end`.
std::string part_of(const std::string& text, const std::string& start, const std::string& end) {
  const size_t first = text.find(start);
  if (first == std::string::npos) return "";
  return text.substr(first, text.find(end, first + start.size()) - first);
}

TEST(Project, EveryMethodHasItsRecipesAndItsKeysInTheManual) {
  const std::string page = read_file(PASSL_SOURCE_DIR "/docs/methods.md");
  const std::string shared = part_of(page, "### Shared keys", "\n#");
  const std::string table = part_of(page, "### Keys of each method", "\n#");
  for (const std::string& name : method_names()) {
    const std::string row = part_of(table, "\n| `" + name + "` |", "\n");
    EXPECT_NE(row, "") << "docs/methods.md has no row for " << name;
    for (const std::string& file : {name, "cifar10/" + name + "_small",
                                    "imagenet/" + name + (name == "mae" ? "_vit_b" : "_r50")}) {
      const Recipe recipe = recipe_of(load_recipe(file), {"data=synthetic"}, {});
      EXPECT_EQ(recipe.resolved.find("method.name")->value, name);
      for (const Setting& key : recipe.resolved.child("method")->children)
        EXPECT_THAT(row + shared, mentions("`" + key.key + "`")) << name;
    }
  }
}

TEST(Project, NoFolderOfAModuleHasMoreThan24SourceFiles) {
  std::map<fs::path, int> counts;
  for (const char* name : {"core", "backends", "data", "losses", "models", "weights", "train",
                           "eval", "recipe", "jobs", "apps"}) {
    for (const auto& file : fs::recursive_directory_iterator(PASSL_SOURCE_DIR / fs::path(name))) {
      const fs::path ending = file.path().extension();
      if (ending == ".h" || ending == ".cpp" || ending == ".cu" || ending == ".cuh")
        ++counts[file.path().parent_path()];
    }
  }
  counts.erase(PASSL_SOURCE_DIR "/models/methods");  // which has one short file for each method
  for (const auto& [folder, count] : counts) EXPECT_LE(count, 24) << folder;
}

}  // namespace
}  // namespace passl::test
