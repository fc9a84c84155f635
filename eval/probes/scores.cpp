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
                           ProcessGroup& process_group) {
  // Each rank fills in the rows that it holds and leaves zeros elsewhere, so a sum merges them.
  Predictions result{.labels = data.labels,
                     .predicted = std::vector<int32_t>(data.rows()),
                     .ranks = std::vector<int64_t>(data.rows())};
  data.for_each_block(0, data.rows(), 4096, [&](const Matrix& block, auto rows) {
    for_each_product_row(backend, block, weights, [&](int64_t i, std::span<const float> scores) {
      const auto best = std::ranges::max_element(scores);
      result.predicted[rows[i]] =
          std::isfinite(*best) ? static_cast<int32_t>(best - scores.begin()) : -1;
      result.ranks[rows[i]] = rank_of(data.labels[rows[i]], scores);
    });
  });
  sum_over(process_group, std::span(result.predicted));
  sum_over(process_group, std::span(result.ranks));
  return result;
}

}  // namespace passl
