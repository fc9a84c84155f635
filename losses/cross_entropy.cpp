#include "losses/cross_entropy.h"

#include "core/ops.h"

namespace passl {
namespace {

/// Returns the loss of each row. Each row of `target` must sum to 1.
Tensor row_cross_entropy(Tensor logits, Tensor target) {
  const Tensor total = row_log_sum_exp(logits);
  return total - row_sums(logits * target);
}

Tensor soft_cross_entropy(Tensor logits, Tensor target) {
  return mean(row_cross_entropy(logits, target));
}

Tensor smoothed(Tensor target, double smoothing) {
  return affine(target, 1 - smoothing, smoothing / static_cast<double>(target.type().columns()));
}

}  // namespace

Tensor cross_entropy(Tensor logits, Tensor labels, double smoothing) {
  return soft_cross_entropy(logits, smoothed(one_hot(logits, labels), smoothing));
}

Tensor mixed_cross_entropy(Tensor logits, Tensor labels, Tensor other_labels, Tensor shares,
                           double smoothing) {
  const Tensor own = one_hot(logits, labels);
  return soft_cross_entropy(
      logits, smoothed(own + (one_hot(logits, other_labels) - own) * shares, smoothing));
}

Tensor weighted_cross_entropy(Tensor logits, Tensor target, Tensor weights) {
  return sum(row_cross_entropy(logits, target) * weights) / static_cast<double>(logits.shape()[0]);
}

// Cross-entropy is linear in its target. So each view's logits are compared just once, with the
// mean of the other views' targets.
Tensor cross_view_entropy(std::span<const Tensor> targets, std::span<const Tensor> logits) {
  const auto pairs = static_cast<double>(targets.size() * (logits.size() - 1));
  Tensor loss;
  for (size_t view = 0; view < logits.size(); ++view) {
    Tensor others;
    double count = 0;
    for (size_t i = 0; i < targets.size(); ++i) {
      if (i == view) continue;
      others = others ? others + targets[i] : targets[i];
      ++count;
    }
    const Tensor term = soft_cross_entropy(logits[view], others / count) * (count / pairs);
    loss = loss ? loss + term : term;
  }
  return loss;
}

}  // namespace passl
