#pragma once

#include <cstdint>
#include <span>

/// Statistics that reveal a collapsed representation, without labels.
namespace passl {

/// How varied the features of some images are. Both figures are computed after each image's row is
/// scaled to unit length.
struct Health {
  /// The root mean square distance of the rows from their mean. It is 0 if all rows are alike, and
  /// near 1 if they are unrelated.
  double spread = 0;
  /// The exponential of the entropy of the singular values (Roy and Vetterli, 2007). It lies
  /// between 1 and the smaller of the numbers of rows and columns.
  double effective_rank = 1;
};

/// `values` is [images, columns].
Health measure_health(std::span<const double> values, int64_t columns);

}  // namespace passl
