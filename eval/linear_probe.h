#pragma once

#include "core/backend.h"
#include "eval/matrix.h"

namespace passl {

/// Logistic regression on standardised features, so their scale does not matter. It is built from
/// the training set alone: the penalty is chosen on a held-out fifth of it, then all is fitted.
class LinearProbe {
 public:
  LinearProbe(Backend& backend, const LabelledFeatures& train, int64_t classes);

  double penalty() const { return penalty_; }

  /// For each image, how many classes score above its own: 0 is a hit. Ties go to the lower class.
  std::vector<int64_t> ranks(const LabelledFeatures& data) const;

 private:
  /// Appends the standardised row, and a 1 for the bias.
  void append_standardized(std::span<const float> row, Matrix& matrix) const;

  Backend& backend_;
  std::vector<double> mean_;
  std::vector<double> inverse_deviation_;
  double penalty_ = 0;
  Matrix weights_;
};

}  // namespace passl
