// How a tensor is divided among the ranks of tensor parallelism.
#pragma once

#include <span>

#include "core/graph/tensor_type.h"

namespace passl {

/// Cuts one dimension into equal parts, one for each rank. The default leaves a tensor whole.
struct Split {
  enum Axis : uint8_t {
    none,
    columns,  // the last dimension
    rows,     // the one before it
  };
  Axis axis = none;
  /// The dimension consists of this many blocks, such as queries, keys and values, and each block
  /// is cut by itself. A part has its piece of every block.
  int64_t blocks = 1;
  int parts = 1;
  int own = 0;  // the part that this rank holds

  explicit operator bool() const { return axis != none; }
  bool operator==(const Split&) const = default;

  /// Whether a tensor of this type can be cut evenly.
  bool fits(const TensorType& whole) const;
  TensorType part_type(TensorType whole) const;
  /// A tensor's elements are dealt to the parts in turn, this many at a time.
  int64_t run(const TensorType& whole) const;

  /// Returns this rank's part of a whole tensor's bytes.
  std::vector<std::byte> take(const TensorType& type, std::span<const std::byte> whole) const;
  /// Fills `whole` from all of its parts, which lie end to end.
  void join(const TensorType& type, std::span<const std::byte> all_parts,
            std::span<std::byte> whole) const;
};

}  // namespace passl
