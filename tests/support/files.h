#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "core/support/error.h"
#include "tests/checks/numbers.h"
#include "weights/safetensors.h"

/// Scratch folders, fixtures, and matchers for error messages.
namespace passl::test {

/// A temporary folder, which is deleted with the object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string path() const { return root_.string(); }
  std::string operator/(const std::string& name) const { return (root_ / name).string(); }

  /// Writes a file, creating any folders on the way, and returns its path.
  std::string write(const std::string& name, const std::string& content) const;

 private:
  std::filesystem::path root_;
};

/// Returns the bytes of a PPM file of noise around one colour.
std::string noisy_picture(int seed, int side = 12, std::vector<int> color = {128, 128, 128});

SafetensorsFile fixture(const std::string& name);
std::vector<double> values_of(const SafetensorsFile& file, const std::string& name);

/// Returns the message of the InputError that `action` throws.
template <class Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(nothing was refused)";
}

/// Matches text that holds all of `parts`.
template <class... Parts>
auto mentions(const Parts&... parts) {
  return testing::AllOf(testing::HasSubstr(parts)...);
}

}  // namespace passl::test
