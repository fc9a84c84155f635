#pragma once

#include <cstdint>
#include <vector>

/// A classifier's answers for labelled images, and the accuracies that follow from them.
namespace passl {

/// Each vector has one entry for each image. All accuracies are in percent.
struct Predictions {
  std::vector<int32_t> labels{};
  /// The class that the classifier chose, or -1 if its best score was not finite.
  std::vector<int32_t> predicted{};
  /// How many classes scored above the image's own. It is empty for kNN, which names one class.
  std::vector<int64_t> ranks{};
  /// The probability that the classifier gave to the class that it chose. It is empty for kNN.
  std::vector<double> confidence{};
  /// The probability of every class, as [images, classes], if they were kept.
  std::vector<double> probabilities{};

  /// Adds the answers for more images.
  void append(const Predictions& more);

  /// Returns 1 for each image whose class is among the `top` best, and 0 for the others.
  std::vector<double> hits(int64_t top = 1) const;
  double top1() const;
  double top5() const;
  /// Returns the top-1 accuracy within each class, which is NaN for a class without images.
  std::vector<double> per_class(int64_t classes) const;
  /// Returns the mean of the accuracies of the classes that have images.
  double balanced() const;

  /// Returns the accuracy of always guessing the most common class.
  double majority() const;

  /// Returns a row of the confusion matrix: how often images of `label` were given each class.
  std::vector<int64_t> confusion(int32_t label, int64_t classes) const;
};

}  // namespace passl
