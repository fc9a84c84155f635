#pragma once

// Communication among the ranks of a process group, as an operation of a graph.

#include <cstdint>
#include <string>
#include <vector>

#include "core/operations/operation.h"

namespace passl::op {

/// x -> y, among all ranks. A Communicator runs it, not a back end. It may work in place: x and y
/// may be the same memory, or the smaller of them may be this rank's part of the larger.
struct Collective {
  enum Kind : uint8_t {
    all_reduce,      // sums; `counts` holds the one length
    all_gather,      // `counts` holds the length of each rank's part of y
    reduce_scatter,  // sums; `counts` holds the length of each rank's part of x
    all_to_all,      // `counts` is what goes to each rank, and `received` what comes from each
    wait,            // has no operands, and waits for the collectives in the background
  };
  /// Which of this rank's groups takes part.
  enum Among : uint8_t {
    replicas,      // the data-parallel ranks
    stages,        // the stages of one pipeline
    tensor_ranks,  // the ranks that share the same layers and images
  };
  Kind kind = wait;
  std::string purpose{};  // names the data in error messages
  std::vector<int64_t> counts{};
  std::vector<int64_t> received{};
  /// Whether later kernels run beside it, until a `wait`. Its operands must then be variables,
  /// because the arena would reuse their memory.
  bool in_background = false;
  Among among = replicas;

  static constexpr std::string_view kName = "Collective";
  static constexpr BatchUse kBatchUse = BatchUse::outside_step;
  static constexpr Recomputation kRecomputation = Recomputation::never;
  static constexpr std::array<InPlace, 0> kInPlace{};
  static int64_t multiplications(const Operation& /*operation*/) { return 0; }
};

/// Describes a collective for a message, as in "the all-reduce of gradients".
std::string to_string(const Collective& collective);

/// Counts the elements that one rank sends, assuming ring algorithms for sums and gathers.
int64_t elements_sent(const Collective& collective, int rank, int ranks);

}  // namespace passl::op
