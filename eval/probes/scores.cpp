#include "eval/probes/scores.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "eval/numerics/products.h"

namespace passl {

int64_t rank_of(int32_t label, std::span<const float> scores) {
  if (label >= std::ssize(scores) || !std::isfinite(scores[label]))
    return std::numeric_limits<int32_t>::max();
  int64_t rank = 0;
  for (int32_t other = 0; other < std::ssize(scores); ++other)
    rank +=
        (other < label ? scores[other] >= scores[label] : scores[other] > scores[label]) ? 1 : 0;
  return rank;
}

Predictions linear_predict(Backend& backend, const Matrix& weights, const Examples& data,
                           ProcessGroup& process_group, Probabilities probabilities) {
  const int64_t kept = probabilities == Probabilities::keep ? weights.rows() : 0;
  // Each rank fills in the rows that it holds and leaves zeros elsewhere, so a sum merges them.
  Predictions result{.labels = data.labels,
                     .predicted = std::vector<int32_t>(data.rows()),
                     .ranks = std::vector<int64_t>(data.rows()),
                     .confidence = std::vector<double>(data.rows()),
                     .probabilities = std::vector<double>(data.rows() * kept)};
  data.for_each_block(0, data.rows(), 4096, [&](const Matrix& block, auto rows) {
    for_each_product_row(backend, block, weights, [&](int64_t i, std::span<const float> scores) {
      const auto best = std::ranges::max_element(scores);
      result.predicted[rows[i]] =
          std::isfinite(*best) ? static_cast<int32_t>(best - scores.begin()) : -1;
      result.ranks[rows[i]] = rank_of(data.labels[rows[i]], scores);
      const auto odds = [&](double score) { return std::exp(score - *best); };
      double total = 0;
      for (const float score : scores) total += odds(score);
      if (!std::isfinite(total)) return;
      result.confidence[rows[i]] = 1 / total;
      for (int64_t c = 0; c < kept; ++c)
        result.probabilities[rows[i] * kept + c] = odds(scores[c]) / total;
    });
  });
  sum_over(process_group, std::span(result.predicted));
  sum_over(process_group, std::span(result.ranks));
  sum_over(process_group, std::span(result.confidence));
  sum_over(process_group, std::span(result.probabilities));
  return result;
}

}  // namespace passl
