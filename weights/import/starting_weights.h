// Starts a model from the weights in a file, for --pretrained, --load and public models
// (docs/weights.md).
#pragma once

#include "core/runtime/store.h"
#include "weights/import/weight_file.h"

namespace passl {

class ForeignBackbone;

/// A file's tensors, matched to a model's variables. Matching checks every name and shape before
/// any value is read.
class StartingWeights {
 public:
  /// How much of the model the file must supply.
  enum Extent : uint8_t {
    backbone,
    whole_model,  // the heads too, and the teacher if the file is a training state of ours
  };

  /// Refuses a file that lacks any of the student's tensors within the extent, or has another
  /// architecture. `variables` must outlive this object.
  StartingWeights(WeightFile file, Extent extent, const Variables& variables);

  /// A phrase for the log that says what was found.
  const std::string& summary() const { return summary_; }
  const WeightFile& file() const { return file_; }

  /// Overwrites the matched variables of a store that is initialised already. If the file has no
  /// teacher, the teacher becomes a copy of the student. So does the start of
  /// models/pretrained/anchor.h.
  void write_to(Store& store) const;

 private:
  struct Match {
    const Variable* variable;
    const WeightFile::Entry* entry;
  };

  void match_backbone(const ForeignBackbone& found, const Variables& variables);
  void match_heads(const ForeignBackbone& found, const Variables& variables);
  /// Records a match, or refuses with `remedy` if the tensor is missing or is not of `shape`.
  void add(Match match, const Shape& shape, const std::string& remedy);

  WeightFile file_;
  std::vector<Match> matches_;
  std::string summary_;
};

}  // namespace passl
