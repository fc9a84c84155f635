#pragma once

#include <memory>

#include "core/runtime/program.h"
#include "eval/numerics/matrix.h"

namespace passl {

/// The papers' linear classifier, once for each of several learning rates: SGD with a momentum of
/// 0.9 and no decay, on features as they are, from zeros. All are trained by one product.
class SgdProbe {
 public:
  SgdProbe(Backend& backend, int64_t columns, int64_t classes, int64_t batch_size,
           const std::vector<double>& rates);

  /// `batch` is a whole one. Each classifier moves at `schedule` times its rate. It learns nothing
  /// from a row with a negative label.
  void step(const LabelledFeatures& batch, double schedule);

  /// For each rate, [classes, columns + 1], with the biases last.
  std::vector<Matrix> weights() const;

 private:
  int64_t heads_;
  Variables variables_;
  Variable features_;
  Variable labels_;
  Variable schedule_;
  Variable weights_;
  Graph graph_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Program> program_;
};

}  // namespace passl
