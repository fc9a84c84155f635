#pragma once

#include "eval/probes/predictions.h"
#include "eval/statistics/estimates.h"

/// The scores that give each class the same weight, with their 95% intervals.
namespace passl {

/// Returns the mean of the accuracies of the classes that have images.
Score balanced_accuracy(const Predictions& predictions, const Dependence& dependence);

/// Returns the mean F1 score of the classes that have images or were predicted.
Score macro_f1(const Predictions& predictions, const Dependence& dependence);

/// Returns the area under the ROC curve of each class against the rest, averaged over the classes
/// that have images. It is NaN with fewer than two such classes, or without probabilities.
Score macro_auroc(const Predictions& predictions, const Dependence& dependence);

}  // namespace passl
