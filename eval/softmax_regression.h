#pragma once

#include <memory>

#include "core/program.h"
#include "eval/matrix.h"

namespace passl {

/// Multinomial logistic regression with an L2 penalty. The device works through the rows a block at
/// a time, and the host steers. Weights are [classes, columns]; the last column of the features
/// must be all ones, and its weights (the biases) go unpenalised.
class SoftmaxRegression {
 public:
  struct Rows {
    int64_t first;
    int64_t end;
  };

  /// `data` must outlive this.
  SoftmaxRegression(Backend& backend, const LabelledFeatures& data, int64_t classes);

  /// The mean cross-entropy. Also gives its gradient, unless `gradient` is empty.
  double loss(std::span<const double> weights, Rows rows, std::span<double> gradient = {});
  /// Minimises loss + penalty / 2 * |weights|^2, starting from `weights`.
  void fit(std::vector<double>& weights, Rows rows, double penalty);

 private:
  void load_block(int64_t first, int64_t end);

  const LabelledFeatures& data_;
  int64_t classes_;
  int64_t block_;
  Variables variables_;
  Variable features_;
  Variable targets_;
  Variable weights_;
  Variable loss_;
  Variable gradient_;
  Graph graph_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Program> program_;
  std::vector<double> second_moments_;  // of the features: [columns, columns]
};

}  // namespace passl
