#pragma once

#include <optional>

#include "eval/probes/linear_head.h"
#include "jobs/inference/saved_backbone.h"

/// A model's classifier, and how checkpoints hold it (docs/formats.md).
namespace passl {

/// The metadata that names the layer with the classifier, in a file that holds one with a backbone.
constexpr const char* kClassifierKey = "classifier";
/// The metadata that gives the checksum of the training state that such a file was made from.
constexpr const char* kClassifierSourceKey = "classifier_of";

struct Classifier {
  std::vector<std::string> class_names{};
  LinearHead head{};
  bool is_calibrated = true;

  /// Returns the weights and biases in fp32, named after `layer`. This object must outlive them.
  std::vector<TensorToWrite> tensors(const std::string& layer) const;
  /// Adds the class names, as a JSON list.
  void describe_in(Metadata& metadata) const;
};

/// Returns the classifier in a checkpoint, if it has one, for a backbone with that many features.
std::optional<Classifier> classifier_in(const Checkpoint& checkpoint, int64_t features);

/// Returns the model's classifier, if it has one. For the last state of a run, that is the
/// calibrated one that the run has saved beside it. It warns if there is only an uncalibrated one.
std::optional<Classifier> classifier_of(const SavedBackbone& model);

/// Does the same, but refuses a model without one.
Classifier required_classifier(const SavedBackbone& model);

}  // namespace passl
