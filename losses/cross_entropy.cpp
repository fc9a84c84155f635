#include "losses/cross_entropy.h"

#include "core/ops.h"

namespace passl {
namespace {

/// Each row of `target` must sum to 1.
Tensor soft_cross_entropy(Tensor logits, Tensor target) {
  const Tensor total = row_log_sum_exp(logits);
  return mean(total - row_sums(logits * target));
}

}  // namespace

Tensor cross_entropy(Tensor logits, Tensor labels, double smoothing) {
  const auto classes = static_cast<double>(logits.type().columns());
  return soft_cross_entropy(logits,
                            affine(one_hot(logits, labels), 1 - smoothing, smoothing / classes));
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
