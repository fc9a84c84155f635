#pragma once

#include "weights/import/weight_file.h"

/// Where other programs keep what we name as torchvision does.
namespace passl {

/// The ResNet in a file. Of several, it is the student.
class ForeignBackbone {
 public:
  /// Refuses a file without one.
  explicit ForeignBackbone(const WeightFile& file);

  const std::string& prefix() const { return prefix_; }
  /// `name` is torchvision's.
  const WeightFile::Entry* find(const std::string& name) const;
  /// The tensor `leaf` ("weight", "running_mean" and so on) of the layer with this place in one of
  /// our heads ("projector", "classifier" and so on).
  const WeightFile::Entry* find_in_head(const std::string& head, size_t layer,
                                        const std::string& leaf) const;
  /// Its tensors, without those of any heads that lie among them.
  std::vector<const WeightFile::Entry*> tensors() const;
  /// The recipe keys that describe it, with their values. None if it has no usual stem.
  std::vector<std::pair<std::string, std::string>> settings() const;

 private:
  int64_t convolutions() const;

  const WeightFile& file_;
  std::string prefix_;
  bool is_numbered_ = false;  // as the layers of a Sequential are
};

}  // namespace passl
