#include "losses/info_nce.h"

namespace passl {

Tensor info_nce(Tensor query, Tensor key, Tensor negatives, Scalar temperature) {
  const Tensor scaled = query / temperature;
  const Tensor positive = row_sums(scaled * key);                            // [batch, 1]
  const Tensor negative = row_log_sum_exp(similarities(scaled, negatives));  // [batch, 1]
  // -log(e^p / (e^p + e^n)) = log(1 + e^(n - p)), so the logits need never be joined.
  return mean(softplus(negative - positive));
}

Tensor in_batch_info_nce(Tensor query, Tensor key, Scalar temperature) {
  const Tensor scaled = query / temperature;
  return mean(row_log_sum_exp(similarities(scaled, key)) - row_sums(scaled * key));
}

}  // namespace passl
