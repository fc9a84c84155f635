#pragma once

#include <functional>
#include <vector>

#include "core/distributed/batch_partition.h"
#include "core/graph/graph.h"

/// A method describes one step over the whole batch. This works out, from that graph alone, which
/// of its values are spread over the batch, what must happen where images meet, and in what order.
namespace passl {

/// What a step computes from a batch, before any update.
struct Work {
  struct Result {
    Tensor value;
    Variable variable;
  };

  const Graph* graph = nullptr;
  /// The sources with a row for each image. One with a home finds only its rank's rows there.
  std::vector<Tensor> by_image;
  /// Gradients, statistics and the loss. Each rank leaves its share in the variable.
  std::vector<Result> sums;
  /// Values with a row for each image, which every rank needs all of.
  std::vector<Result> gathered;
  /// Likewise, but each rank leaves only its own rows in the variable.
  std::vector<Result> kept{};
  /// Whether this rank runs the operations of a Section::block; on a pipeline stage, not all.
  std::function<bool(int unit)> is_own = [](int /*unit*/) { return true; };
  /// Whether the sums set out for the other ranks during the passes. If not, that is left to do.
  bool starts_buckets = true;
};

/// A value of the graph, or a copy of one that is spread differently.
struct Item {
  enum Spread : uint8_t {
    whole,  // every rank has all of it
    rows,   // a row for each image, or for each group
    sum,    // each part of the batch gives a term of it
  };
  struct Term {
    int item;
    double factor;
  };

  TensorType type;  // for the whole batch
  Spread spread = whole;
  int task = -1;  // that makes it; none for a source
  /// For a sum: the tasks' outputs that it is a linear combination of. Sums are added up only when
  /// something needs the total, so a gradient crosses the network once however many uses it has.
  std::vector<Term> terms{};
};

struct Task {
  enum Kind : uint8_t {
    by_rows,     // a node that treats groups of images apart
    coupled,     // a node that mixes them: batch-norm beyond a group, or a regrouping
    replicated,  // a node that sees no rows
    gather,      // rows -> whole
    slice,       // whole -> rows
    total,       // sum -> whole
    scatter,     // sum -> rows: the gradient of a gather
  };

  Kind kind;
  const Node* node;
  std::vector<int> inputs;  // items; -1 for an absent operand
  std::vector<int> outputs;
  /// Odd phases run once for each micro-batch, and even ones once, on all of the rank's rows.
  int phase = 0;
  Section section{};
};

struct Placement {
  /// A term of a sum, to be added into a variable as soon as it is made.
  struct Deposit {
    Item::Term term;
    int result;  // in Work::sums, or -1 for...
    int task;    // ...the total or scatter that is waiting for it
  };

  std::vector<Item> items;  // the first are the graph's values
  std::vector<Task> tasks;  // each after those that it needs
  std::vector<Deposit> deposits;
  std::vector<int> gathered;  // the item for each of Work::gathered
  int phases = 1;
};

Placement place(const Work& work, const BatchPartition& layout);

/// Sets each task's phase so that no backbone runs twice unless a coupling lies between its forward
/// and backward passes.
void assign_phases(Placement& placement);

}  // namespace passl
