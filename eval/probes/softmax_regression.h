#pragma once

#include "eval/numerics/lbfgs.h"
#include "eval/probes/cross_entropy.h"
#include "eval/probes/preconditioner.h"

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
  /// and the result. `tolerance` is that of `Minimization`.
  Minimum fit(std::vector<double>& weights, RowRange rows, double penalty, double tolerance);
  /// Moves `weights` towards the minimum over all the rows by a few epochs of preconditioned SGD.
  /// Far from the minimum, that gains more in a pass than `fit` does. It needs at least 64 rows.
  void approach(std::vector<double>& weights, double penalty);

  /// Returns the cost of all the matrix products so far, in gradients over all the rows.
  double passes() const;

 private:
  /// Returns what `fit` minimises, and writes its gradient.
  double objective(std::span<const double> weights, RowRange rows, double penalty,
                   std::span<double> gradient);
  Preconditioner preconditioner_at(std::span<const double> weights, RowRange rows, double penalty);
  /// Applies the preconditioner, and counts the work.
  void precondition(const Preconditioner& preconditioner, std::span<double> vector);

  Backend& backend_;
  ProcessGroup& process_group_;
  CrossEntropy cross_entropy_;
  std::vector<double> second_moments_;  // [columns, columns]
  double preconditioning_ = 0;          // in the unit of `CrossEntropy::work`
};

}  // namespace passl
