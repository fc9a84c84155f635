#pragma once

#include "eval/probes/cross_entropy.h"

/// The solver behind the linear probe.
namespace passl {

/// Multinomial logistic regression with an L2 penalty, fitted by preconditioned L-BFGS on the host.
/// Weights are [classes, columns]. The last column of the features must be all ones; its weights
/// are the biases, and are not penalised. All ranks must make the same calls.
class SoftmaxRegression {
 public:
  SoftmaxRegression(Backend& backend, Examples data, int64_t classes,
                    ProcessGroup& process_group = single_process());

  /// Returns the mean cross-entropy over `rows`, without the penalty.
  double loss(std::span<const double> weights, RowRange rows);
  /// Minimises loss + penalty / 2 * |weights|^2 over `rows`. `weights` is both the starting point
  /// and the result.
  void fit(std::vector<double>& weights, RowRange rows, double penalty);

 private:
  /// Returns a matrix W for which W'W approximates the inverse Hessian of one class's weights.
  Matrix whitening_for(double penalty) const;

  Backend& backend_;
  ProcessGroup& process_group_;
  int64_t classes_;
  CrossEntropy cross_entropy_;
  std::vector<double> second_moments_;  // [columns, columns]
};

}  // namespace passl
