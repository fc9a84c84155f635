#pragma once

#include "core/distributed/process_group.h"
#include "data/loading/batches.h"
#include "eval/features/encoder.h"
#include "eval/probes/knn.h"
#include "jobs/datasets/recipe_data.h"
#include "jobs/output/metrics.h"
#include "jobs/probing/overlap.h"
#include "recipe/recipe.h"

/// Scores a model on the recipe's data.val while it trains.
namespace passl {

/// Opens a recipe's data.val, or else takes the held-out images. If the training images have none
/// of its classes, the result holds only data.val, as its training side, and half of that is held
/// out later.
ProbeData open_validation_data(const TrainingImages& images, const Recipe& recipe);
/// Returns the rules by which a run keeps the two sides of that data apart.
Separation separation_for(const Recipe& recipe);

/// Whether a run ends with a verdict on its backbone, if it has data.val. A classifier has one only
/// if it fine-tunes pretrained weights.
bool is_backbone_judged(const Recipe& recipe);

/// Returns up to `most` of the images, evenly spread.
LabelledData at_most(int64_t most, const LabelledData& data);

/// A classifier has learnt the labels of data.train, so its backbone must be both chosen and judged
/// on data.val. Each of the two gets half of the images.
enum class ValidationHalf : uint8_t { choosing, judging };
LabelledData half_of(const LabelledData& val, ValidationHalf half);

/// Scores a method by its classifier if it has one, and otherwise by kNN on the backbone's
/// features. The ranks share out the images, and the scores do not depend on the number of ranks.
class Validator {
 public:
  /// All arguments must outlive this object.
  Validator(const Recipe& recipe, const ProbeData& data, Backend& backend,
            ProcessGroup& process_group);

  /// Returns what the validator's own copy of the model takes of the device's memory.
  size_t memory_bytes() const {
    return encoder_.memory_bytes() + (backbone_encoder_ ? backbone_encoder_->memory_bytes() : 0);
  }

  /// Chooses the images to score, and refuses them if they cannot give a fair score. If choosing
  /// would take long, it is left to the first call of `score`. All ranks must call it.
  void check_images();
  /// Returns the number of images that were found in both data.train and data.val.
  int64_t overlap() const { return chosen_ ? chosen_->set_aside.overlap : 0; }

  /// Returns `top1` and `top5`, or `knn_top1`, in percent, for the weights in `trained`. If the
  /// images cannot give a fair score, it warns once and returns nothing. All ranks must call it.
  Metrics score(const Store& trained);
  /// How good the features were that `score` saw last, on images that the run's verdict does not
  /// score. Only rank 0 has it, and only if is_backbone_judged.
  std::optional<double> merit() const { return merit_; }
  const ProbeData& data() const { return data_; }
  /// Formats scores on one line, for people. It leaves out `top5` if there are at most five
  /// classes.
  std::string describe(const Metrics& scores) const;

 private:
  bool classifies() const { return recipe_.training.method->classes() > 0; }
  void choose_images();
  Metrics score_by_knn(const ProbeData& data);
  Metrics score_by_classifier(const LabelledData& val);
  /// `features` are those of all ranks.
  void find_merit(const LabelledFeatures& features);
  /// Encodes this rank's share of `data`.
  LabelledFeatures encode(Encoder& encoder, const LabelledData& data);
  /// Sums both counts over the ranks, and returns the first as a percentage of the second.
  double percent(int64_t right, size_t images);

  const Recipe& recipe_;
  const ProbeData& data_;
  std::optional<ProbeData> chosen_;  // the images that are scored, once they have been chosen
  bool has_given_up_ = false;
  ProcessGroup& process_group_;
  Encoder encoder_;                          // gives logits if the method has a classifier
  std::optional<Encoder> backbone_encoder_;  // gives the features in that case, if they are judged
  std::optional<double> merit_;
  BadImages bad_;
};

}  // namespace passl
