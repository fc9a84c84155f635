#pragma once

#include <cstdint>
#include <span>

namespace passl {

/// How varied some images' features are. Both figures are of the rows scaled to unit length.
struct Health {
  /// The root mean square distance from their mean: 0 if all are alike, and near 1 if unrelated.
  double spread = 0;
  /// The exponential of the entropy of their singular values (Roy and Vetterli, 2007): from 1 up to
  /// the number of rows or of columns.
  double effective_rank = 1;
};

Health measure_health(std::span<const double> values, int64_t columns);

}  // namespace passl
