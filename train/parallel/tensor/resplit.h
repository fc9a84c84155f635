// The exchanges among tensor ranks.
#pragma once

#include "core/graph/graph.h"

namespace passl {

/// x, added -> y. Changes how the tensor ranks hold a value. No back end runs it: it stands in a
/// logical step until the rows of each pass are known, and is then replaced by `append`.
struct Resplit {
  enum Kind : uint8_t {
    gather,  // from each rank's part to the whole
    slice,   // from the whole to this rank's part
    sum,     // from each rank's term to their sum, plus `added` if that is present
  };
  Kind kind = sum;
  Split split{};

  /// Appends the operations that do this to the graph of `inputs`, and returns y.
  Tensor append(const std::vector<Tensor>& inputs, const TensorType& y) const;

  static constexpr std::string_view kName = "Resplit";
  static constexpr BatchUse kBatchUse = BatchUse::per_image;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// Returns the sum of the `term` of each of `ranks` tensor ranks. `purpose` names it in errors.
Tensor sum_over_tensor_ranks(Tensor term, int ranks, const std::string& purpose);

}  // namespace passl
