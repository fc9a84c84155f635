#pragma once

#include <memory>

#include "core/runtime/program.h"
#include "eval/features/examples.h"
#include "eval/numerics/collectives.h"

namespace passl {

/// Multinomial logistic regression with an L2 penalty. Each rank's device works through its rows a
/// block at a time, and the hosts steer. Weights are [classes, columns]; the last column of the
/// features must be all ones, and its weights (the biases) go unpenalised.
class SoftmaxRegression {
 public:
  struct Rows {
    int64_t first;
    int64_t end;
  };

  /// All ranks must make the same calls.
  SoftmaxRegression(Backend& backend, Examples data, int64_t classes,
                    ProcessGroup& process_group = single_process());

  /// The mean cross-entropy. Also gives its gradient, unless `gradient` is empty.
  double loss(std::span<const double> weights, Rows rows, std::span<double> gradient = {});
  /// Minimises loss + penalty / 2 * |weights|^2, starting from `weights`.
  void fit(std::vector<double>& weights, Rows rows, double penalty);

 private:
  void measure_second_moments();
  /// Returns how many blocks there were.
  int64_t run_on_blocks(const Examples& data, Rows rows, const std::function<void()>& run);

  Backend& backend_;
  ProcessGroup& process_group_;
  Examples data_;
  int64_t classes_;
  int64_t block_;
  Variables variables_;
  Variable features_;
  Variable labels_;
  Variable present_;  // 0 in the spare rows of a last block, which then add nothing
  Variable share_;    // of this block in a mean over those so far
  Variable weights_;
  Variable loss_;
  Variable gradient_;
  Variable moments_;
  Graph graph_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Program> program_;
  std::vector<double> second_moments_;  // of the features: [columns, columns]
};

}  // namespace passl
