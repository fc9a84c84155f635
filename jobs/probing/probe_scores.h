#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "eval/probes/predictions.h"
#include "eval/statistics/estimates.h"
#include "jobs/datasets/data_counts.h"

/// What probing a frozen backbone finds. Accuracies are in percent, and are measured on the
/// validation set unless their names say otherwise. In a cross-validation, the predictions of all
/// folds are pooled, and the penalty and kNN's k are those of the median fold.
namespace passl {

/// The mean of an accuracy over several random draws of the training labels.
struct Estimate {
  double mean = 0;
  double deviation = 0;         // the standard deviation of one draw; NaN if there was only one
  std::vector<double> draws{};  // each draw's accuracy
  std::vector<double> hits{};   // for each scored image, the share of the draws that got it right
};

/// The scores of probes that were given only a fraction of the training labels.
struct FewLabelScores {
  double fraction = 1;
  int64_t train_images = 0;
  Estimate linear_top1{};
  Estimate knn_top1{};
};

/// The scores of the papers' protocol, which trains a linear classifier by SGD at several rates.
struct SgdScores {
  struct Rate {
    double rate = 0;
    /// The accuracy on held-out training images, of a classifier that was trained without them.
    double held_out_top1 = 0;
    /// The accuracy on the validation set, of a classifier that was trained on all training images.
    double top1 = 0;
  };

  std::vector<Rate> rates{};
  double rate = 0;            // the rate with the best `held_out_top1`
  Predictions predictions{};  // made by the classifier of that rate
  /// The rate with the best `top1`. The papers choose this way, which flatters a small set.
  Rate best_on_val{};
};

struct ProbeScores {
  /// How much labelled data the probes had.
  struct Sizes {
    int64_t classes = 0;
    int64_t train_images = 0;  // in a cross-validation, the mean over the folds
    int64_t val_images = 0;
    int64_t folds = 0;  // 0 unless the scores are cross-validated
  };

  Sizes sizes{};
  Predictions linear{};  // made by logistic regression; `linear.top1()` is the main score
  double penalty = 0;    // the L2 penalty that was chosen for it
  Predictions knn{};
  int64_t knn_neighbours = 0;
  /// For each prediction, the index of its image in the validation set.
  std::vector<int64_t> val_samples{};
  Dependence dependence{};  // of the predictions, in their order
  std::vector<FewLabelScores> few_labels{};
  std::optional<SgdScores> sgd{};
  DataCounts counts{};
};

/// Formats the main scores on one line, for people.
std::string to_string(const ProbeScores& scores);

}  // namespace passl
