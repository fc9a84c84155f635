#include "losses/nt_xent.h"

namespace passl {
namespace {

/// The logit of an excluded pair. It is finite, so that no kernel meets infinity minus infinity.
constexpr double kExcluded = -1e30;

/// Returns the log-sum-exp of each row of [left, right], as [rows, 1], without concatenating them.
Tensor joint_log_sum_exp(Tensor left, Tensor right) {
  const Tensor first = row_log_sum_exp(left);
  return first + softplus(row_log_sum_exp(right) - first);
}

}  // namespace

Tensor nt_xent(Tensor a, Tensor b, Tensor numbers, Scalar temperature) {
  const auto one_way = [&](Tensor anchors, Tensor partners) {
    const Tensor scaled = anchors / temperature;
    const Tensor across = similarities(scaled, partners);  // [batch, batch]
    const Tensor all =
        joint_log_sum_exp(across, mask(similarities(scaled, anchors), numbers, kExcluded));
    return mean(all - row_sums(scaled * partners));
  };
  const Tensor from_a = one_way(a, b);
  return (from_a + one_way(b, a)) / 2;
}

// The two divergences add up to the sum of (P - Q)(p - q) over the logits p and q, and with fixed
// targets their gradient is P - Q.
Tensor contrast_consistency(Tensor a, Tensor b, Tensor numbers, Scalar temperature) {
  const auto logits = [&](Tensor anchors, Tensor others) {
    return mask(similarities(anchors / temperature, others), numbers, kExcluded);
  };
  const Tensor aa = logits(a, a);
  const Tensor ab = logits(a, b);
  const Tensor ba = logits(b, a);
  const Tensor bb = logits(b, b);
  const Tensor p_total = joint_log_sum_exp(aa, ab);
  const Tensor q_total = joint_log_sum_exp(ba, bb);
  const auto block = [&](Tensor p, Tensor q) {
    const Tensor in_p = exp(p - p_total);
    const Tensor weights = stop_gradient(in_p - exp(q - q_total));
    return row_sums(weights * (p - q));
  };
  const Tensor first = block(aa, ba);
  return mean(first + block(ab, bb));
}

}  // namespace passl
