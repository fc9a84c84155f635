#pragma once

#include "core/distributed/process_group.h"
#include "data/loading/batches.h"
#include "eval/features/encoder.h"
#include "eval/probes/knn.h"
#include "jobs/output/metrics.h"
#include "jobs/probing/overlap.h"
#include "recipe/recipe.h"

/// Scores a model on the recipe's data.val while it trains.
namespace passl {

/// Opens a recipe's data.val beside its training images. If the training images have no labels, the
/// result holds only data.val, as its training side, and half of that is held out later.
ProbeData open_validation_data(std::shared_ptr<const Dataset> train, const Recipe& recipe);
/// Returns the rules by which a run keeps the two sides of that data apart.
Separation separation_for(const Recipe& recipe);

/// Scores a method by its classifier if it has one, and otherwise by kNN on the backbone's
/// features. The ranks share out the images, and the scores do not depend on the number of ranks.
class Validator {
 public:
  /// All arguments must outlive this object.
  Validator(const Recipe& recipe, const ProbeData& data, Backend& backend,
            ProcessGroup& process_group);

  /// Returns what the validator's own copy of the model takes of the device's memory.
  size_t memory_bytes() const { return encoder_.memory_bytes(); }

  /// Chooses the images to score, and refuses them if they cannot give a fair score. If choosing
  /// would take long, it is left to the first call of `score`. All ranks must call it.
  void check_images();
  /// Returns the number of images that were found in both data.train and data.val.
  int64_t overlap() const { return chosen_ ? chosen_->set_aside.overlap : 0; }

  /// Returns `top1` and `top5`, or `knn_top1`, in percent, for the weights in `trained`. If the
  /// images cannot give a fair score, it warns once and returns nothing. All ranks must call it.
  Metrics score(const Store& trained);
  /// Formats scores on one line, for people. It leaves out `top5` if there are at most five
  /// classes.
  std::string describe(const Metrics& scores) const;

 private:
  bool classifies() const { return recipe_.training.method->classes() > 0; }
  void choose_images();
  Metrics score_by_knn(const ProbeData& data);
  Metrics score_by_classifier(const LabelledData& val);
  /// Encodes this rank's share of `data` to [images, features], or to [images, classes] if the
  /// method has a classifier.
  LabelledFeatures encode(const LabelledData& data);
  /// Sums both counts over the ranks, and returns the first as a percentage of the second.
  double percent(int64_t right, size_t images);

  const Recipe& recipe_;
  const ProbeData& data_;
  std::optional<ProbeData> chosen_;  // the images that are scored, once they have been chosen
  bool has_given_up_ = false;
  ProcessGroup& process_group_;
  Encoder encoder_;
  BadImages bad_;
};

}  // namespace passl
