#pragma once

#include <functional>

#include "eval/numerics/matrix.h"

namespace passl {

/// Labelled rows of features, wherever they are kept. Every rank knows all the labels, and each row
/// is held by one rank.
struct Examples {
  /// Fills `features` and returns true, unless another rank holds the row.
  using Reader = std::function<bool(int64_t row, std::span<float> features)>;

  Examples(int64_t width, std::vector<int32_t> all_labels, Reader reader);
  /// `data` must outlive this.
  Examples(const LabelledFeatures& data);  // NOLINT(google-explicit-constructor)

  int64_t rows() const { return std::ssize(labels); }

  /// These rows, in this order.
  Examples select(std::vector<int64_t> chosen) const;
  /// With one more column, of ones.
  Examples with_ones() const;

  /// Passes on this rank's rows from `first` to `end`, with their numbers, `most` at a time.
  void for_each_block(
      int64_t first, int64_t end, int64_t most,
      const std::function<void(const Matrix&, std::span<const int64_t> rows)>& visit) const;

  int64_t columns;
  std::vector<int32_t> labels;
  Reader read;
};

/// About `fraction` of each class's rows and at least one, in rising order. With one seed, a larger
/// fraction holds a smaller one.
std::vector<int64_t> draw_from_each_class(std::span<const int32_t> labels, double fraction,
                                          uint64_t seed);

}  // namespace passl
