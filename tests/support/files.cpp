#include "tests/support/files.h"

#include <cmath>
#include <cstdlib>
#include <fstream>

#include "core/support/random.h"

namespace passl::test {

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "passl-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) fail("cannot make a scratch folder");
  root_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string Scratch::write(const std::string& name, const std::string& content) const {
  create_directories((root_ / name).parent_path());
  std::ofstream(root_ / name, std::ios::binary) << content;
  return *this / name;
}

std::string noisy_picture(int seed, int side, std::vector<int> color) {
  std::string file = fmt::format("P6\n{} {}\n255\n", side, side);
  Random random(seed);
  for (int i = 0; i < side * side * 3; ++i) {
    file += static_cast<char>(color[i % 3] + random.below(21) - 10);
  }
  return file;
}

SafetensorsFile fixture(const std::string& name) {
  return SafetensorsFile(PASSL_SOURCE_DIR "/tests/fixtures/" + name + ".safetensors");
}

std::vector<double> values_of(const SafetensorsFile& file, const std::string& name) {
  return decode(file.read(name), file.type(name).dtype);
}

}  // namespace passl::test
