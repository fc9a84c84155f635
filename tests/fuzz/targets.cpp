#include "tests/fuzz/targets.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/support/error.h"
#include "core/support/files.h"
#include "data/codecs/pixels.h"
#include "data/sources/pack.h"
#include "data/sources/sources.h"
#include "recipe/composition.h"
#include "recipe/recipe.h"
#include "recipe/yaml.h"
#include "tests/support/tar.h"
#include "weights/import/weight_file.h"

namespace passl::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

/// Writes the input to a temporary file, because the parsers read files.
fs::path as_file(const std::string& content, const char* name = "input") {
  static const struct Folder {
    Folder() : path(fs::temp_directory_path() / "passl-fuzz-XXXXXX") {
      if (mkdtemp(path.data()) == nullptr) fail("cannot make {}", path);
    }
    ~Folder() { fs::remove_all(path); }
    std::string path;
  } folder;
  const fs::path path = fs::path(folder.path) / name;
  fs::remove(path);  // some file systems flush a file that is truncated and written again
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

std::string fixture(const char* name) {
  return read_file(fs::path(PASSL_SOURCE_DIR "/tests/fixtures") / name);
}

void read_weights(const std::string& content) {
  const WeightFile file(as_file(content));
  for (const WeightFile::Entry& entry : file.entries) {
    if (&entry - file.entries.data() < 4) entry.values();
  }
}

void read_images(const Dataset& dataset, bool fetches = true) {
  dataset.labels();
  dataset.fingerprint();
  Image stored;
  Image converted;
  for (int64_t i = 0; i < std::min<int64_t>(dataset.size(), 4); ++i) {
    dataset.name(i);
    try {
      if (fetches) conform(dataset.fetch(i, {}, stored).pixels, {}, converted);
    } catch (const BadImage& fault) {
      require(*fault.what() != '\0', "an image is refused for no reason");
    }
  }
}

/// The input is a recipe, then a line of "===", and then one override on each line.
void read_overrides(const std::string& content) {
  const size_t rule = std::min(content.find("===\n"), content.size());
  Setting recipe = read_yaml(as_file(content.substr(0, rule)), "recipe");
  if (recipe.kind != Setting::map) return;
  std::vector<Override> overrides;
  std::istringstream lines(content.substr(std::min(rule + 4, content.size())));
  for (std::string line; std::getline(lines, line);) overrides.push_back(parse_override(line));
  to_yaml(read_recipe(complete(std::move(recipe), overrides), {}).resolved);
}

std::string safetensors_seed() {
  const std::string header =
      R"({"__metadata__":{"k":"v"},"a":{"dtype":"F32","shape":[2,1],"data_offsets":[0,8]},)"
      R"("b":{"dtype":"BF16","shape":[],"data_offsets":[8,10]}})";
  return static_cast<char>(header.size()) + std::string(7, '\0') + header + "0123456789";
}

/// A 2 x 2 image after a sequence with one item, in explicit little-endian elements.
std::string dicom_seed() {
  const auto number = [](const std::string& element, char value) {
    return "\x28\0"s + element + "US\x02\0"s + value + '\0';
  };
  return std::string(128, '\0') +
         "DICM\x08\0\x40\x11SQ\0\0\xFF\xFF\xFF\xFF\xFE\xFF\0\xE0\x0A\0\0\0"s +
         number("\x10\0"s, 1) + "\xFE\xFF\xDD\xE0\0\0\0\0"s + number("\x10\0"s, 2) +
         number("\x11\0"s, 2) + number("\0\x01"s, 8) + "\xE0\x7F\x10\0OB\0\0\x04\0\0\0wxyz"s;
}

std::vector<FuzzTarget> make_targets() {
  const std::string picture = "P5 2 1 255\nab";
  return {
      {"safetensors", read_weights, {safetensors_seed()}},
      {"pickle",
       read_weights,
       {fixture("weights/classifier.pdparams"), fixture("weights/old.pth"),
        fixture("weights/module.pth")}},
      {"tar",
       [](const std::string& content) {
         std::vector<SourcePart> shards;
         shards.push_back(open_tar(as_file(content), {}));
         const Source images = join_parts(std::move(shards), {});
         if (images->size() > 0) read_images(*images);
       },
       {tar_member("a/0.pgm", picture) + tar_member("a/0.cls", "3") + tar_end(),
        tar_member("x", "16 path=b/1.pgm\n", 'x') + tar_member("1", picture) +
            tar_member("l", "c/2.pgm", 'L') + tar_member("2", picture) + tar_end()}},
      {"npy",
       [](const std::string& content) { read_images(*open_dataset(as_file(content, "x.npy"))); },
       {"\x93NUMPY\x01\0\x3A\0{'descr':'<u2','fortran_order':False,'shape':(2,1,2,1),}  abcdefgh"s}},
      {"dicom",
       [](const std::string& content) {
         Image pixels;
         try {
           decode_picture(content, {}, {}, pixels);
         } catch (const BadImage& fault) {
           reject("{}", fault.what());
         }
       },
       {dicom_seed()}},
      {"idx",
       [](const std::string& content) {
         as_file(content.substr(0, 10), "x-labels-idx1-ubyte");
         read_images(*open_idx(
             as_file(content.substr(std::min<size_t>(10, content.size())), "x-images-idx3-ubyte")));
       },
       {"\0\0\x08\x01\0\0\0\x02\x01\0"s + "\0\0\x08\x03\0\0\0\x02\0\0\0\x02\0\0\0\x01wxyz"s}},
      {"pack",
       [](const std::string& content) { read_images(*open_pack(as_file(content), {})); },
       {fixture("version1.pack")}},
      // This target reads no image, because a list can name any file on the machine.
      {"list",
       [=](const std::string& content) {
         as_file(picture, "a.pgm");
         read_images(*open_list(as_file(content, "list.csv"), {}).images, false);
       },
       {"a.pgm 1\r\na.pgm 2\r\n", "path;label\n\"a.pgm\";\"x;\"\"y\"\n",
        "\uFEFFMy scans,\nlabel,file\ncat,a.pgm\n"}},
      {"overrides",
       read_overrides,
       {"data: {train: x, local_crops: {count: 2}}\nmethod: &m {name: "
        "swav}\n===\ndata.augment.0.scale=[0.2, 1]\noptimizer={name: lars, groups: [{match: "
        "backbone.*}]}\n",
        "data:\n  train: x\n===\nparallel={pipeline_stages: 2, pipeline_cuts: "
        "[layer3.0]}\nschedule.warmup_epochs=1e-1\ndata.image_size=[32, 48]\n"}},
  };
}

}  // namespace

bool FuzzTarget::accepts(const std::string& input) const {
  try {
    parse(input);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

const std::vector<FuzzTarget>& fuzz_targets() {
  static const std::vector<FuzzTarget> targets = make_targets();
  return targets;
}

}  // namespace passl::test
