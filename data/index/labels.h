#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "data/codecs/decode.h"

namespace passl {

constexpr int32_t kUnlabelled = -1;

/// Empty for a dataset without labels.
struct Labels {
  std::vector<std::string> classes{};
  std::vector<int32_t> of_image{};  // indices into `classes`, or kUnlabelled
  std::string obstacle{};           // why there are none
};

/// The same for all spellings of a class: with spaces around it, in composed or decomposed Unicode,
/// and for a number, as 7, 07 or 7.0.
std::string class_key(std::string_view name);

/// Numbers classes in the order in which they are first met.
class LabelMaker {
 public:
  explicit LabelMaker(int reader_version = kReaderVersion) : reader_version_(reader_version) {}

  void add(std::string_view name);
  /// From a table or a label file, where NA, -1 or nothing means that the image has no label.
  void add_cell(std::string_view text);
  void add_unlabelled();
  /// The first reason given is kept.
  void obstruct(const std::string& reason);
  Labels finish();

 private:
  void drop_minus_one();
  void check_letter_case();

  int reader_version_;
  std::map<std::string, int32_t, std::less<>> numbers_;  // by each spelling, and by its key
  Labels labels_;
  bool has_cells_ = false;
};

}  // namespace passl
