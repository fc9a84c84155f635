#pragma once

// The graph that tracing builds: a list of operations on symbolic tensors. Gradients, placement and
// memory planning are all transforms of it.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/graph/variables.h"
#include "core/operations/operation.h"

namespace passl {

class Graph;

/// A symbolic tensor, which is a handle on a value of a graph. A default-constructed one stands for
/// an absent operand.
struct Tensor {
  Graph* graph = nullptr;
  int id = -1;

  explicit operator bool() const { return graph != nullptr; }
  TensorType type() const;
  DType dtype() const { return type().dtype; }
  Shape shape() const { return type().shape; }
};

/// The fixed location of a variable in a Store.
struct Home {
  Region region;
  size_t offset;
};

/// What a graph knows about one tensor.
struct Value {
  TensorType type;
  std::optional<Home> home;  // without a home, the planner places it in the arena
  std::vector<double> constant{};
  int gradient_of = -1;  // if this is a term of a gradient, the id of the forward value
};

/// Says which part of the network an operation belongs to, and whether to its forward or its
/// backward pass. Pipeline cuts and recomputation work on sections.
struct Section {
  static constexpr int kHeads = 1 << 20;          // everything after the backbone
  static constexpr int kEverywhere = kHeads + 1;  // bookkeeping that each pipeline stage repeats

  int block = kHeads;  // the backbone's blocks count from 0, which is its stem
  bool is_backward = false;
};

/// One operation of a graph, with its operands.
struct Node {
  Op op;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  Section section{};
};

/// Holds operations in the order in which they will run. Those whose results reach no variable are
/// dropped when a Program is made.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// Returns a variable as a tensor. Every call gives the same tensor, so that the gradients from
  /// all uses of a parameter are summed.
  Tensor read(const Variable& variable);
  Tensor constant(const TensorType& type, std::vector<double> values);
  /// Makes the graph compute `value` directly into `variable`. The graph must not have read that
  /// variable.
  void emit(const Variable& variable, Tensor value);
  /// Appends an operation that changes variables in place. A target without a type is an absent
  /// operand.
  void update(Op op, std::vector<Tensor> inputs, const std::vector<Variable>& targets);

  /// Appends an operation with new outputs, without checking shapes. The functions of core/ops.h
  /// check them.
  std::vector<Tensor> add(Op op, std::vector<Tensor> inputs,
                          const std::vector<TensorType>& outputs);

  /// Gives node number `node` an optional output that it was appended without.
  Tensor add_output(size_t node, size_t slot, const TensorType& type);
  /// Appends a copy of another graph's node, with `inputs` from this graph. Outputs keep their
  /// homes.
  std::vector<Tensor> add_like(const Node& node, std::vector<Tensor> inputs);
  /// Imports a constant of another graph, or one of its values that has a home.
  Tensor read_like(Tensor foreign);

  /// Sets the section of the operations that are appended from now on.
  void enter(Section section) { section_ = section; }
  Section section() const { return section_; }
  /// Moves every operation that `value` depends on into the current section.
  void claim(Tensor value);

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Value>& values() const { return values_; }
  /// Returns, in order, the collectives and the nodes whose results reach a variable, a collective
  /// or `wanted`.
  std::vector<const Node*> live_nodes(std::span<const Tensor> wanted = {}) const;

  /// Records that `term` is part of the gradient of `primal`, so that placement can shard the two
  /// alike.
  void mark_as_gradient(Tensor term, Tensor primal) { values_.at(term.id).gradient_of = primal.id; }

 private:
  Tensor add_value(Value value);

  std::vector<Node> nodes_;
  std::vector<Value> values_;
  Section section_;
};

/// Returns a node's operation with the types of its operands.
Operation describe(const Node& node);

}  // namespace passl
