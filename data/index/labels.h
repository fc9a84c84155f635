#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "data/codecs/decode.h"

/// Turns the names of classes, as folders and tables spell them, into numbered labels.
namespace passl {

constexpr int32_t kUnlabelled = -1;

/// The labels of a dataset. If it has none, both vectors are empty and `obstacle` gives the reason.
struct Labels {
  std::vector<std::string> classes{};
  std::vector<int32_t> of_image{};  // indices into `classes`, or kUnlabelled
  std::string obstacle{};           // a clause that says why there are no labels
};

/// Returns a key that is equal for all spellings of a class. It ignores spaces around the name and
/// whether Unicode is composed, and it treats 7, 07 and 7.0 alike.
std::string class_key(std::string_view name);

/// Collects one label for each image in turn, and numbers the classes in the order in which they
/// first appear.
class LabelMaker {
 public:
  explicit LabelMaker(int reader_version = kReaderVersion) : reader_version_(reader_version) {}

  void add(std::string_view name);
  /// Adds a label from a table or a sidecar, where NA, -1 or an empty text means that the image has
  /// none.
  void add_cell(std::string_view text);
  void add_unlabelled();
  /// Marks the dataset as having no usable labels. Only the first reason is kept.
  void obstruct(const std::string& reason);
  Labels finish();

 private:
  void drop_minus_one();
  void check_letter_case();

  int reader_version_;
  /// The number of each class, under every spelling seen and under its `class_key`.
  std::map<std::string, int32_t, std::less<>> numbers_;
  Labels labels_;
  bool has_cells_ = false;
};

}  // namespace passl
