#pragma once

#include "core/runtime/backend.h"
#include "eval/numerics/collectives.h"

/// Undoes most of the ill-conditioning of logistic regression.
namespace passl {

/// An estimate of the inverse Hessian of penalised logistic regression, with a block for each
/// class.
///
/// A class's block is the mean of p(1 - p) x'x, so it comes from the few rows that lie near the
/// class. Their centre is far from the origin, which gives the block one huge eigenvalue and ties
/// the weights to the bias. Measuring the features from that centre removes both. What remains is
/// roughly a multiple of the features' second moments, so one factorisation serves all classes.
class Preconditioner {
 public:
  /// `curvature` and `second_moments` are those of `CrossEntropy`.
  Preconditioner(Backend& backend, ProcessGroup& process_group, std::vector<double> curvature,
                 std::span<const double> second_moments, int64_t columns, double penalty);

  /// Multiplies `vector` [classes, columns] by the estimate. All ranks must call it, and all get
  /// the same bits.
  void apply(std::span<double> vector) const;

  /// Returns the mean of x'Mx over the rows x, where M is the estimate for an average class.
  double mean_squared_length() const { return mean_squared_length_; }

 private:
  Backend& backend_;
  ProcessGroup& process_group_;
  double penalty_;
  std::vector<double> centres_;     // [classes, columns]
  std::vector<double> curvatures_;  // [classes]: the mean of p(1 - p)
  double mean_curvature_ = 0;
  Matrix whitening_;  // W, for which W'W is the estimate for an average class
  Matrix whitening_transposed_;
  double mean_squared_length_ = 0;
};

}  // namespace passl
