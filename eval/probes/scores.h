#pragma once

#include "core/runtime/backend.h"
#include "eval/features/examples.h"
#include "eval/numerics/collectives.h"

namespace passl {

/// What a classifier made of some labelled images.
struct Verdicts {
  std::vector<int32_t> labels;
  std::vector<int32_t> predictions;
  /// How many classes scored above the image's own. Empty if the classifier gives no order.
  std::vector<int64_t> ranks{};

  // In percent.
  double top1() const;
  double top5() const;
  /// Not a number for a class without images.
  std::vector<double> of_each_class(int64_t classes) const;
  /// The mean over the classes that have images.
  double balanced() const;

  /// What always guessing the most common class would score.
  double majority() const;

  /// How often the images of a class were taken for each class.
  std::vector<int64_t> confusion(int32_t label, int64_t classes) const;
};

/// How many classes score above `label`. Ties go to the lower class. One that has no finite score
/// comes after all.
int64_t rank_of(int32_t label, std::span<const float> scores);

/// By a linear classifier with a row of weights for each class.
Verdicts judge(Backend& backend, const Matrix& weights, const Examples& data,
               ProcessGroup& process_group = single_process());

}  // namespace passl
