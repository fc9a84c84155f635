#pragma once

#include "eval/probes/scores.h"

namespace passl {

/// Logistic regression on standardised features, so their scale does not matter. It is built from
/// the training set alone: the penalty is chosen on a held-out fifth of it, then all is fitted.
class LinearProbe {
 public:
  /// All ranks must make the same calls.
  LinearProbe(Backend& backend, const Examples& train, int64_t classes,
              ProcessGroup& process_group = single_process());

  double penalty() const { return penalty_; }

  Verdicts verdicts(const Examples& data) const;
  /// For each image, how many classes score above its own: 0 is a hit. Ties go to the lower class.
  std::vector<int64_t> ranks(const Examples& data) const { return verdicts(data).ranks; }

 private:
  void measure(const Examples& train);
  /// Also with a 1 for the bias.
  Examples standardized(const Examples& data) const;

  Backend& backend_;
  ProcessGroup& process_group_;
  std::vector<double> mean_;
  std::vector<double> inverse_deviation_;
  double penalty_ = 0;
  Matrix weights_;
};

}  // namespace passl
