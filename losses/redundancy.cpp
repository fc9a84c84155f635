#include "losses/redundancy.h"

#include "core/operations/matrices.h"
#include "core/ops.h"

namespace passl {
namespace {

/// The two things that the losses need of the [dim, dim] matrix transpose(a) b / divisor.
struct Moments {
  Moments(Tensor a, Tensor b, double divisor) : diagonal(column_sums(a * b) / divisor) {
    const Tensor all = sum_of_squares(matmul(a, b, {.transpose_a = true}) / divisor);
    squares_off_diagonal = all - sum_of_squares(diagonal);
  }

  Tensor diagonal;              // [dim]
  Tensor squares_off_diagonal;  // their sum, a scalar
};

}  // namespace

Tensor barlow_twins_loss(Tensor a, Tensor b, double redundancy_weight) {
  const Moments correlation(a, b, static_cast<double>(a.type().rows()));
  const Tensor invariance = sum_of_squares(correlation.diagonal + -1.0);
  return invariance + correlation.squares_off_diagonal * redundancy_weight;
}

Tensor vicreg_loss(Tensor a, Tensor b, const VicregWeights& weights) {
  Tensor loss =
      sum_of_squares(a - b) * (weights.invariance / static_cast<double>(a.type().elements()));
  for (const Tensor view : {a, b}) {
    const Tensor centred = view - column_means(view);
    const Moments covariance(centred, centred, static_cast<double>(view.type().rows() - 1));
    const Tensor shortfall = relu(affine(pow(covariance.diagonal + 1e-4, 0.5), -1, 1));
    loss = loss + mean(shortfall) * (weights.variance / 2);
    loss = loss + covariance.squares_off_diagonal *
                      (weights.covariance / static_cast<double>(view.type().columns()));
  }
  return loss;
}

}  // namespace passl
