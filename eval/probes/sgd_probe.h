#pragma once

#include <memory>

#include "core/runtime/program.h"
#include "eval/numerics/matrix.h"

/// The classifiers of the papers' linear evaluation, which `SgdProtocol` feeds.
namespace passl {

/// One linear classifier for each of several learning rates. Each starts from zeros, and is trained
/// on unnormalised features by SGD with a momentum of 0.9 and no weight decay. Their weights are
/// stacked, so that one matrix product serves all of them.
class SgdProbe {
 public:
  SgdProbe(Backend& backend, int64_t columns, int64_t classes, int64_t batch_size,
           const std::vector<double>& rates);

  /// Takes one step, at `schedule` times each classifier's rate. `batch` must have `batch_size`
  /// rows. A row with a negative label contributes no gradient.
  void step(const LabelledFeatures& batch, double schedule);

  /// Returns each rate's weights as [classes, columns + 1], with the biases in the last column.
  std::vector<Matrix> weights() const;

 private:
  int64_t heads_;
  Variables variables_;
  Variable features_;  // [batch_size, columns + 1]
  Variable labels_;    // [batch_size * heads_, 1]: each label is repeated for every classifier
  Variable schedule_;
  Variable weights_;  // [heads_ * classes, columns + 1]
  Graph graph_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Program> program_;
};

}  // namespace passl
