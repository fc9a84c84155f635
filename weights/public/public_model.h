// A model that another program saved: its architecture, its preprocessing, and its tensors under
// our variables' names (docs/weights.md).
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "weights/public/model_files.h"
#include "weights/public/preprocessing.h"

namespace passl {

class PublicModel {
 public:
  /// `weights` is the result of files.open_weights(). Refuses a model whose function we cannot
  /// compute, or cannot know. StartingWeights checks each tensor against the architecture later.
  PublicModel(ModelFiles files, const WeightFile& weights);

  /// Refuses a config.json for which the constructor would refuse any weights.
  static void check_config(const std::filesystem::path& config);

  const ModelFiles& files() const { return files_; }
  /// The `backbone` section of a model card, as JSON text.
  const std::string& architecture() const { return architecture_; }
  const Preprocessing& preprocessing() const { return preprocessing_; }
  /// The tensors in a form that StartingWeights takes.
  const WeightFile& tensors() const { return tensors_; }
  /// Phrases that each name something which no file states, and which had to be assumed.
  const std::vector<std::string>& assumptions() const { return assumptions_; }

  /// A hash of the files of weights. The first call reads all of them.
  const std::string& digest() const;

 private:
  ModelFiles files_;
  std::string architecture_;
  Preprocessing preprocessing_;
  WeightFile tensors_;
  std::vector<std::string> assumptions_;
  mutable std::once_flag is_digested_;
  mutable std::string digest_;
};

}  // namespace passl
