#pragma once

#include <cstdint>
#include <string>
#include <vector>

/// Records what a source holds besides its images, so that the user can be warned.
namespace passl {

/// Files or rows of one kind that were left out.
struct Omission {
  std::string kind;  // a plural, as in ".npy files"
  std::string remedy;
  std::string example;
  int64_t count = 1;
};

class Omissions {
 public:
  /// Records an omission. If its kind is already known, only the count is added.
  void add(Omission omission);

  const std::vector<Omission>& kinds() const { return kinds_; }
  int64_t total() const;
  /// Returns a warning for each kind, with its count, an example and the remedy.
  std::vector<std::string> sentences() const;

 private:
  std::vector<Omission> kinds_;
};

}  // namespace passl
