#pragma once

#include "core/runtime/store.h"
#include "weights/import/weight_file.h"

namespace passl {

/// A file's tensors, matched to a model's variables.
class StartingWeights {
 public:
  enum Extent : uint8_t {
    backbone,
    whole_model,  // heads too; and the teacher, from a file of ours
  };

  /// Refuses a file that lacks any of the student's tensors within the extent, or has another
  /// architecture. `variables` must outlive this.
  StartingWeights(const std::filesystem::path& path, Extent extent, const Variables& variables);

  /// What was found, for people.
  const std::string& summary() const { return summary_; }
  const WeightFile& file() const { return file_; }

  /// Over an initialised store. A teacher that the file lacks becomes a copy of the student.
  void write_to(Store& store) const;

 private:
  using Match = std::pair<const Variable*, const WeightFile::Entry*>;

  void match_backbone(const Variables& variables);
  void match_heads(const Variables& variables);
  void add(const Variable& variable, const WeightFile::Entry* entry, const std::string& remedy);

  WeightFile file_;
  std::vector<Match> matches_;
  std::string summary_;
};

}  // namespace passl
