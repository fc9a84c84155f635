// A method describes one step over the global batch. Placement works out, from that graph alone,
// how each value is distributed when the batch is divided among ranks and micro-batches, and which
// collectives are needed where images meet. docs/architecture.md has a worked example.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "core/distributed/batch_partition.h"
#include "train/plan/ids.h"
#include "train/plan/logical_step.h"
#include "train/plan/phase.h"

namespace passl {

/// How a value is distributed over the parts of the batch. The words are those of PyTorch's
/// DTensor.
enum class Distribution : uint8_t {
  /// Every rank has the whole value, as with a weight.
  replicated,
  /// The first dimension counts images or batch-norm groups, and each part has its own rows.
  sharded,
  /// Each part has a tensor of the full shape, and the value is the sum of those, as with a
  /// weight's gradient.
  partial,
};

/// A task's input or output. It is empty where the operation's optional operand is absent.
using Operand = std::optional<ItemId>;

/// A multiple of a task's output.
struct Term {
  ItemId item;
  double factor = 1;
};

/// A value of the logical graph, or a copy of one with another distribution.
struct Item {
  /// The type of the value over the global batch.
  TensorType type{};
  Distribution distribution = Distribution::replicated;
  /// The task that computes the item. An input of the graph has none, nor has an item with `terms`.
  std::optional<TaskId> producer{};
  /// A partial item may be just a linear combination of other partial items, which are listed here.
  /// Nothing is added up until something needs the total, so a gradient crosses the network once,
  /// however many uses its weight has.
  std::vector<Term> terms{};
  /// Whether the item is an activation of the backbone, or a dense head's activation with an entry
  /// for each position of the backbone's output. These are the values that micro-batches exist to
  /// keep out of memory.
  bool is_feature_map = false;
};

/// A node of the logical graph, or a conversion of an item to another distribution.
struct Task {
  enum Kind : uint8_t {
    // These three run a node.
    per_group,    // it treats each batch-norm group on its own, so it can run on any part
    cross_group,  // it mixes parts: batch-norm whose group is not on one rank, or a regrouping
    replicated,   // all its inputs are replicated, and every rank runs it alike
    // These four convert an item.
    all_gather,      // sharded -> replicated
    slice,           // replicated -> sharded
    all_reduce,      // partial -> replicated
    reduce_scatter,  // partial -> sharded, which is the gradient of an all-gather
  };

  Kind kind = per_group;
  const Node* node = nullptr;  // null for a conversion
  std::vector<Operand> inputs{};
  std::vector<Operand> outputs{};
  Section section{};
  Phase phase{};

  /// The kind of phase that the task must run in, if the step has micro-batches.
  Phase::Kind phase_kind() const {
    return kind == per_group ? Phase::per_micro_batch : Phase::whole_rank;
  }
};

/// A term that is added into a variable as soon as it has been computed.
struct Accumulation {
  Term term;
  /// The variable is that of one of the step's sums, or the input of an all-reduce or
  /// reduce-scatter task.
  std::variant<SumId, TaskId> target;
};

struct Placement {
  /// The first items are the logical graph's values, in their order. Converted copies follow.
  IdVector<ItemId, Item> items;
  /// Each task comes after those that it depends on.
  IdVector<TaskId, Task> tasks;
  std::vector<Accumulation> accumulations;
  /// The replicated item for each of LogicalStep::gathered.
  std::vector<ItemId> gathered;
  Phase last_phase;
};

/// Returns the item that holds a value of the logical graph as its node computes it.
inline ItemId item_of(ValueId value) { return static_cast<ItemId>(value); }

Placement place(const LogicalStep& step, const BatchPartition& partition);

}  // namespace passl
