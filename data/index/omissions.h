#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace passl {

/// Things of one kind that a source holds, and that are not among its images.
struct Omission {
  std::string kind;  // as in ".npy files"
  std::string remedy;
  std::string example;
  int64_t count = 1;
};

class Omissions {
 public:
  /// One of a kind that is known already only adds to its count.
  void add(Omission omission);

  const std::vector<Omission>& kinds() const { return kinds_; }
  int64_t total() const;
  /// One for each kind.
  std::vector<std::string> sentences() const;

 private:
  std::vector<Omission> kinds_;
};

}  // namespace passl
