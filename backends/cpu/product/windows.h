#pragma once

// A batch of images seen as a matrix, with a row for each window that a filter slides over. That
// turns a convolution into a matrix product, and the matrix is never written out whole.

#include <algorithm>
#include <cstring>

#include "backends/cpu/product/prefetch.h"
#include "backends/cpu/staging.h"
#include "core/graph/extents.h"
#include "core/operations/convolution.h"

namespace passl::cpu {

class Windows {
 public:
  /// `filters` is OHWI, and so a row's elements are in the order of a filter's.
  Windows(const TensorType& images, const Extents& filters, const op::Conv& conv)
      : dtype_(Activations::type_of(images)),
        element_(static_cast<int64_t>(size_of(dtype_))),
        in_(images),
        conv_(conv),
        height_(filters.height),
        length_(filters.width * in_.channels),
        down_((in_.height + 2 * conv.padding - filters.height) / conv.stride + 1),
        across_((in_.width + 2 * conv.padding - filters.width) / conv.stride + 1),
        is_matrix_(filters.pixels() == 1 && conv.stride == 1 && conv.padding == 0) {}

  /// Views any tensor as the matrix of its rows.
  static Windows of_rows(const TensorType& type) {
    const TensorType matrix{type.dtype, {type.rows(), type.columns()}};
    return {matrix, Extents(matrix), {}};
  }

  DType dtype() const { return dtype_; }
  int64_t rows() const { return in_.count * down_ * across_; }
  int64_t columns() const { return height_ * length_; }

  /// Returns `count` elements of a row from column `first` on. Unless they lie side by side in the
  /// images, they are gathered in `line`, which needs room for one vector more.
  template <int N>
  Activations read(std::byte* images, int64_t row, int64_t first, int64_t count,
                   std::byte* line) const {
    if (is_matrix_) return {images + (row * length_ + first) * element_, dtype_};
    const int64_t image = row / across_ / down_;
    const int64_t top = row / across_ % down_ * conv_.stride - conv_.padding;
    const int64_t left = (row % across_ * conv_.stride - conv_.padding) * in_.channels;
    const int64_t width = in_.width * in_.channels;
    const std::byte* const end = images + in_.index(in_.count, 0, 0) * element_;
    int64_t y = top + first / length_;
    for (int64_t done = 0, offset = first % length_; done < count; ++y, offset = 0) {
      const int64_t run = std::min(length_ - offset, count - done);
      const int64_t x = left + offset;  // in elements
      const int64_t before = std::clamp<int64_t>(-x, 0, run);
      const int64_t inside = y < 0 || y >= in_.height ? 0 : std::min(run, width - x) - before;
      std::byte* const to = line + done * element_;
      if (inside < run) std::memset(to, 0, run * element_);
      if (inside > 0) {
        std::byte* const from = images + (in_.index(image, y, 0) + x + before) * element_;
        if (inside == count) return {from, dtype_};
        const bool may_overrun = inside == run && end - from >= (run + 2 * N) * element_;
        copy<N>(from, inside * element_, to + before * element_, may_overrun);
      }
      done += run;
    }
    return {line, dtype_};
  }

  /// Returns the memory of some rows and columns, or none if windows overlap or leave gaps. Such
  /// products do enough arithmetic for each byte not to need a prefetch.
  Runs memory_of(const std::byte* images, int64_t row, int64_t row_count, int64_t first,
                 int64_t count) const {
    if (!is_matrix_ || row >= rows()) return {};
    return {.start = images + (row * length_ + first) * element_,
            .count = std::min(row_count, rows() - row),
            .bytes = std::min(count, length_ - first) * element_,
            .stride = length_ * element_};
  }

 private:
  /// A stem's runs are so short that whole vectors are much faster than an exact copy.
  template <int N>
  static void copy(const std::byte* from, int64_t bytes, std::byte* to, bool may_overrun) {
    if (!may_overrun) {
      std::memcpy(to, from, bytes);
      return;
    }
    for (int64_t i = 0; i < bytes; i += sizeof(Vector<N>))
      store(reinterpret_cast<float*>(to + i), load<N>(reinterpret_cast<const float*>(from + i)));
  }

  DType dtype_;
  int64_t element_;  // its bytes
  Extents in_;
  op::Conv conv_;
  int64_t height_;  // of a window
  int64_t length_;  // the elements in one line of a window
  int64_t down_;    // the windows of an image in each direction
  int64_t across_;
  bool is_matrix_;
};

}  // namespace passl::cpu
