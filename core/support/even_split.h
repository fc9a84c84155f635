#pragma once

// Division of a count into nearly equal parts.

#include <algorithm>
#include <cstdint>

namespace passl {

/// Splits `total` consecutive items into `parts` ranges. If the ranges cannot be equal, the first
/// ones have one item more.
struct EvenSplit {
  int64_t total;
  int64_t parts;

  /// `part` may equal `parts`, which gives `total`.
  constexpr int64_t begin(int64_t part) const {
    return part * (total / parts) + std::min(part, total % parts);
  }
  constexpr int64_t size(int64_t part) const { return begin(part + 1) - begin(part); }
};

}  // namespace passl
