#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/graph/variables.h"
#include "core/operations/operation.h"

namespace passl {

class Graph;

/// A symbolic tensor: a handle on a value of a graph. The default one is an absent operand.
struct Tensor {
  Graph* graph = nullptr;
  int id = -1;

  explicit operator bool() const { return graph != nullptr; }
  TensorType type() const;
  DType dtype() const { return type().dtype; }
  Shape shape() const { return type().shape; }
};

/// A fixed place in a Store.
struct Home {
  Region region;
  size_t offset;
};

struct Value {
  TensorType type;
  std::optional<Home> home;  // without one, the planner places it in the arena
  std::vector<double> constant{};
  int gradient_of = -1;  // the value that this is a term of the gradient of
};

/// The part of a network, and of a step, that an operation belongs to.
struct Section {
  static constexpr int kHeads = 1 << 20;          // all that follows the backbone
  static constexpr int kEverywhere = kHeads + 1;  // bookkeeping that each pipeline stage repeats

  int block = kHeads;  // 0 for a backbone's stem, and then its residual blocks
  bool is_backward = false;
};

struct Node {
  Op op;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  Section section{};
};

/// Operations in the order in which they will run. Those that lead to no variable are dropped.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// The same tensor each time, so that gradients from all of a parameter's uses meet.
  Tensor read(const Variable& variable);
  Tensor constant(const TensorType& type, std::vector<double> values);
  /// Has `value` computed straight into `variable`, which this graph must not read before.
  void emit(const Variable& variable, Tensor value);
  /// Appends an operation that changes variables in place. One without a type is an absent operand.
  void update(Op op, std::vector<Tensor> inputs, const std::vector<Variable>& targets);

  /// Appends an operation with new outputs. core/ops.h has the checked way to do so.
  std::vector<Tensor> add(Op op, std::vector<Tensor> inputs,
                          const std::vector<TensorType>& outputs);

  /// Appends a node of another graph, on `inputs` of this one. Outputs keep their homes.
  std::vector<Tensor> add_like(const Node& node, std::vector<Tensor> inputs);
  /// A source of another graph, or any value with a home, as a value of this one.
  Tensor read_like(Tensor foreign);

  /// Labels the operations that are appended from now on.
  void enter(Section section) { section_ = section; }
  Section section() const { return section_; }
  /// Moves all that `value` is computed from into the current section.
  void claim(Tensor value);

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Value>& values() const { return values_; }
  /// The nodes whose results reach a variable, another rank or `wanted`, in order.
  std::vector<const Node*> live_nodes(std::span<const Tensor> wanted = {}) const;

  void mark_as_gradient(Tensor term, Tensor primal) { values_.at(term.id).gradient_of = primal.id; }

 private:
  Tensor add_value(Value value);

  std::vector<Node> nodes_;
  std::vector<Value> values_;
  Section section_;
};

Operation describe(const Node& node);

}  // namespace passl
