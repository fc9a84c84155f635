#include "train/parallel/tensor/share.h"

#include <algorithm>
#include <optional>

#include "core/operations/linear.h"
#include "core/operations/tokens.h"
#include "core/ops.h"
#include "train/parallel/tensor/resplit.h"
#include "train/parallel/tensor/rules.h"

namespace passl {
namespace {

/// Copies the nodes with this rank's shapes, and converts each input that is not held as its node
/// needs it.
class ShareBuilder {
 public:
  ShareBuilder(const TensorSharing& sharing, int ranks, Graph& graph)
      : sharing_(sharing), ranks_(ranks), graph_(graph), values_(sharing.variables.size()) {
    for (const NodeShare& share : sharing.nodes) add_node(share);
  }

  /// Returns a value of the logical graph as a tensor of the new one, held as `wanted`.
  Tensor fetch(Tensor value, const Holding& wanted) {
    if (!value) return {};
    Copies& copies = copies_of(value);
    const auto known = std::ranges::find(copies.all, wanted, &Copy::holding);
    if (known != copies.all.end()) return known->tensor;

    const Copy source = wanted == Holding{} ? copies.all.front() : Copy{{}, fetch(value, {})};
    // A conversion stays with the node that computed the value, so that in a pipeline it reaches
    // all of the value's readers.
    const Section outer = graph_.section();
    graph_.enter(copies.section.value_or(outer));
    const Tensor converted = convert(source, wanted, value.type());
    graph_.enter(outer);
    return copies.all.emplace_back(Copy{wanted, converted}).tensor;
  }

 private:
  struct Copy {
    Holding holding;
    Tensor tensor;
  };
  struct Copies {
    std::vector<Copy> all;  // the first is as it was computed or stored
    std::optional<Section> section;
  };

  Copies& copies_of(Tensor value) {
    Copies& copies = values_[value.id];
    if (!copies.all.empty()) return copies;
    const Variable* variable = sharing_.variables[value.id];
    copies.all.push_back(variable != nullptr
                             ? Copy{{variable->split}, graph_.read(variable->own_part())}
                             : Copy{{}, graph_.read_like(value)});
    return copies;
  }

  /// Either `source` or `wanted` is whole.
  Tensor convert(const Copy& source, const Holding& wanted, const TensorType& whole) {
    if (wanted.is_partial) return source.tensor / static_cast<double>(ranks_);
    const Resplit resplit = wanted.split           ? Resplit{Resplit::slice, wanted.split}
                            : source.holding.split ? Resplit{Resplit::gather, source.holding.split}
                                                   : Resplit{Resplit::sum};
    return graph_.add(resplit, {source.tensor, {}}, {wanted.split.part_type(whole)}).front();
  }

  Op own_operation(const NodeShare& share) const {
    const Op& op = share.node->op;
    if (!share.outputs[0].split) return op;
    if (const auto* attention = op.as<op::Attention>())
      return op::Attention{attention->heads / ranks_};
    if (const auto* gradient = op.as<op::AttentionGrad>())
      return op::AttentionGrad{{gradient->attention.heads / ranks_}};
    return op;
  }

  /// Combines the ranks' maxima or log-sum-exps, which are each [..., 1].
  Tensor reduce_again(const Op& reduce, Tensor own, Split split) {
    split.blocks = 1;
    TensorType all = own.type();
    all.shape.back() = ranks_;
    const Tensor gathered = graph_.add(Resplit{Resplit::gather, split}, {own, {}}, {all}).front();
    return graph_.add(reduce, {gathered}, {own.type()}).front();
  }

  void add_node(const NodeShare& share) {
    const Node& node = *share.node;
    graph_.enter(node.section);
    std::vector<Tensor> inputs(node.inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = fetch(node.inputs[i], share.inputs[i]);
    std::vector<TensorType> types(node.outputs.size());
    for (size_t i = 0; i < types.size(); ++i)
      types[i] = share.outputs[i].split.part_type(node.outputs[i].type());

    const bool sums = share.finish == NodeShare::sum_with_residual;
    const Tensor residual = sums ? std::exchange(inputs[op::Linear::residual], {}) : Tensor{};
    std::vector<Tensor> outputs = graph_.add(own_operation(share), inputs, types);
    if (sums)
      outputs[0] = graph_.add(Resplit{Resplit::sum}, {outputs[0], residual}, {types[0]}).front();
    if (share.finish == NodeShare::reduce_again)
      outputs[0] = reduce_again(node.op, outputs[0], share.inputs[0].split);

    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor output = node.outputs[i];
      if (!output) continue;
      values_[output.id] = {.all = {{share.outputs[i], outputs[i]}}, .section = node.section};
      const int primal = output.graph->values()[output.id].gradient_of;
      if (primal >= 0 && !values_[primal].all.empty())
        graph_.mark_as_gradient(outputs[i], values_[primal].all.front().tensor);
    }
  }

  const TensorSharing& sharing_;
  int ranks_;
  Graph& graph_;
  std::vector<Copies> values_;  // by the logical graph's value ids
};

}  // namespace

LogicalStep share_of_tensor_rank(const LogicalStep& step, const ProcessGroup& tensor_ranks,
                                 Variables& variables, Graph& graph) {
  const TensorSharing sharing =
      derive_sharing(step, variables, tensor_ranks.rank(), tensor_ranks.size());
  variables.split(sharing.splits);
  ShareBuilder builder(sharing, tensor_ranks.size(), graph);

  LogicalStep share = step;
  share.graph = &graph;
  for (Tensor& input : share.sharded_inputs) input = builder.fetch(input, {});
  for (auto* outputs : {&share.sums, &share.gathered, &share.kept}) {
    for (LogicalStep::Output& output : *outputs) {
      const Variable& variable = *variables.find(output.variable.name);
      const bool is_term = variable.region == Region::gradients && !variable.split;
      output = {builder.fetch(output.value, {.split = variable.split, .is_partial = is_term}),
                variable.own_part()};
    }
  }
  return share;
}

}  // namespace passl
