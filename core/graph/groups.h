#pragma once

// The batch-norm groups of a batch.

#include <cstdint>

#include "core/support/even_split.h"

namespace passl {

/// Divides a batch into `count` groups of consecutive images. The images of a group share their
/// batch-norm statistics. If the groups cannot be equal, the first ones have one image more.
struct Groups {
  int64_t images;
  int64_t count;

  constexpr int64_t begin(int64_t group) const { return EvenSplit{images, count}.begin(group); }
  constexpr int64_t size(int64_t group) const { return EvenSplit{images, count}.size(group); }
  /// Returns the position to which op::Regroup moves an image.
  constexpr int64_t regrouped(int64_t image) const { return begin(image % count) + image / count; }
};

}  // namespace passl
