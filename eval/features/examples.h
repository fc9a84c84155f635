#pragma once

#include <functional>

#include "eval/numerics/matrix.h"

/// The form in which the probes read their data.
namespace passl {

/// A view of labelled feature rows, [rows, columns], that may be in memory, on disk or on other
/// ranks. Every rank knows all the labels, but each row's features are held by one rank.
struct Examples {
  /// Fills `features` and returns true if this rank holds the row. Otherwise it returns false.
  using Reader = std::function<bool(int64_t row, std::span<float> features)>;

  Examples(int64_t width, std::vector<int32_t> all_labels, Reader reader);
  /// `data` must outlive this.
  Examples(const LabelledFeatures& data);  // NOLINT(google-explicit-constructor)

  int64_t rows() const { return std::ssize(labels); }

  /// Returns a view of the chosen rows, in the order given.
  Examples select(std::vector<int64_t> chosen) const;
  /// Returns a view with a last column of ones, which multiplies a linear classifier's biases.
  Examples with_ones() const;

  /// Calls `visit` on the rows in [first, end) that this rank holds, in blocks of at most `most`
  /// rows. Each block comes with the indices of its rows.
  void for_each_block(
      int64_t first, int64_t end, int64_t most,
      const std::function<void(const Matrix&, std::span<const int64_t> rows)>& visit) const;

  int64_t columns;
  std::vector<int32_t> labels;
  Reader read;
  /// The group of each row, such as its patient. It is empty if the rows are independent.
  std::vector<int32_t> groups;
};

/// Returns the values at the `chosen` indices, or nothing if there are no values.
template <class T>
std::vector<T> values_at(const std::vector<T>& values, std::span<const int64_t> chosen) {
  std::vector<T> result(values.empty() ? 0 : chosen.size());
  for (size_t i = 0; i < result.size(); ++i) result[i] = values[chosen[i]];
  return result;
}

/// Draws about `fraction` of the rows of each class, and at least one, and returns their indices in
/// ascending order. With the same seed, the draw for a larger fraction contains that for a smaller.
std::vector<int64_t> draw_from_each_class(std::span<const int32_t> labels, double fraction,
                                          uint64_t seed);

}  // namespace passl
