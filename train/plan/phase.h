// The parts of a step that gradient accumulation runs one after another.
#pragma once

#include <compare>
#include <cstdint>

namespace passl {

/// With micro-batches, a step alternates between two kinds of phase. Even-numbered phases run once,
/// on all of the rank's rows, and hold whatever mixes images. Odd-numbered phases run once for each
/// micro-batch. A step without micro-batches has only phase 0.
struct Phase {
  enum Kind : uint8_t { whole_rank, per_micro_batch };

  int number = 0;

  Kind kind() const { return number % 2 == 1 ? per_micro_batch : whole_rank; }
  /// Returns this phase if it is of the wanted kind, and else the next one.
  Phase at_or_after(Kind wanted) const { return {kind() == wanted ? number : number + 1}; }
  /// Returns this phase if it is of the wanted kind, and else the previous one.
  Phase at_or_before(Kind wanted) const { return {kind() == wanted ? number : number - 1}; }

  auto operator<=>(const Phase&) const = default;
};

}  // namespace passl
