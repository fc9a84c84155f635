#pragma once

#include "eval/probes/linear_head.h"
#include "eval/probes/scores.h"

/// The default linear probe, which has no settings to tune.
namespace passl {

/// Logistic regression on features that are standardised, so that their scale does not matter. It
/// sees only the training set: it chooses the penalty on a held-out fifth, and then fits all rows.
/// If the rows have groups, that fifth consists of whole groups.
class LinearProbe {
 public:
  /// How the fit went. A pass is the work of one gradient over all the training rows.
  struct Effort {
    double passes = 0;        // with the standardisation and the search for the penalty
    double final_passes = 0;  // of the final fit alone
    double objective = 0;     // the mean loss plus the penalty's term
    bool converged = false;
  };

  /// Fits the classifier. All ranks must make the same calls.
  LinearProbe(Backend& backend, const Examples& train, int64_t classes,
              ProcessGroup& process_group = single_process());

  double penalty() const { return penalty_; }
  const Effort& effort() const { return effort_; }
  /// Returns the same classifier for features that are not standardised.
  LinearHead head() const;

  Predictions predict(const Examples& data,
                      Probabilities probabilities = Probabilities::drop) const;

 private:
  void measure_mean_and_deviation(const Examples& train);
  /// Returns a view of `data` that is standardised, and has a last column of ones for the biases.
  Examples standardized(const Examples& data) const;

  Backend& backend_;
  ProcessGroup& process_group_;
  std::vector<double> mean_;
  std::vector<double> inverse_deviation_;
  double penalty_ = 0;
  Effort effort_;
  Matrix weights_;  // [classes, columns + 1]
};

}  // namespace passl
