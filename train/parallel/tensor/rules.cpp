#include "train/parallel/tensor/rules.h"

#include <algorithm>
#include <optional>

#include "core/operations/convolution.h"
#include "core/operations/elementwise.h"
#include "core/operations/linear.h"
#include "core/operations/matrices.h"
#include "core/operations/norm.h"
#include "core/operations/pooling.h"
#include "core/operations/rows.h"
#include "core/operations/tokens.h"

namespace passl {
namespace {

constexpr Holding kWhole{};
constexpr Holding kPartial{.is_partial = true};

/// Whether each channel of the operation's outputs depends only on that channel of its inputs.
bool works_by_channel(const Node& node) {
  const Op& op = node.op;
  if (op.is<op::Cast>()) return node.inputs[0].type().columns() == node.outputs[0].type().columns();
  return op.is<op::BatchNorm>() || op.is<op::BatchNormGrad>() || op.is<op::FrozenNorm>() ||
         op.is<op::SpliceTokens>() || op.is<op::AveragePool>() || op.is<op::AveragePoolGrad>() ||
         op.is<op::Regroup>();
}

bool are_fitted(const std::vector<Tensor>& operands, const std::vector<Holding>& holdings) {
  return std::ranges::equal(operands, holdings, [](Tensor operand, const Holding& holding) {
    return !operand || holding.split.fits(operand.type());
  });
}

/// Walks the graph once, forward and backward passes alike. A variable's first use decides its
/// split, and the holdings of a node's inputs decide those of its outputs. A node for which no rule
/// applies runs whole on every rank, so a missing rule costs time but never correctness.
class SharingRules {
 public:
  SharingRules(const LogicalStep& step, const Variables& variables, int rank, int ranks)
      : step_(step),
        variables_(variables),
        rank_(rank),
        ranks_(ranks),
        holdings_(step.graph->values().size()) {
    std::map<std::pair<Region, size_t>, const Variable*> by_home;
    for (const Variable* variable : variables.global()) {
      if (holds_layers(variable->region)) by_home[{variable->region, variable->offset}] = variable;
    }
    for (const Value& value : step.graph->values())
      result_.variables.push_back(value.home ? by_home[{value.home->region, value.home->offset}]
                                             : nullptr);
    for (const Node& node : step.graph->nodes()) {
      if (const auto* attention = node.op.as<op::Attention>())
        heads_reading_[node.inputs[op::Attention::qkv].id] = attention->heads;
    }
  }

  TensorSharing run() {
    for (const Node* node : step_.live_nodes()) add_node(*node);
    // A running statistic that the step only writes is split like the values that it averages.
    for (const LogicalStep::Output& sum : step_.sums) {
      if (sum.variable.kind == VariableKind::statistic)
        result_.splits.try_emplace(variables_.find(sum.variable.name)->original,
                                   holding_of(sum.value).split);
    }
    return std::move(result_);
  }

 private:
  using Share = std::optional<NodeShare>;

  Holding by(Split::Axis axis, int64_t blocks = 1) const {
    return {.split = {.axis = axis, .blocks = blocks, .parts = ranks_, .own = rank_}};
  }

  /// Returns the variable that decides how this value is split, or null if it reads none.
  const Variable* deciding_variable(Tensor value) const {
    const Variable* variable = value ? result_.variables[value.id] : nullptr;
    return variable != nullptr && variable->original != nullptr ? variable->original : variable;
  }

  Holding holding_of(Tensor value) const {
    const auto found = result_.splits.find(deciding_variable(value));
    if (found != result_.splits.end()) return {.split = found->second};
    return value ? holdings_[value.id] : kWhole;
  }

  /// Returns the holding of the forward value whose gradient this is.
  Holding holding_of_primal(Tensor gradient) const {
    const int primal = step_.graph->values()[gradient.id].gradient_of;
    return primal >= 0 ? holding_of({gradient.graph, primal}) : kWhole;
  }

  void add_node(const Node& node) {
    for (const Tensor input : node.inputs) {
      const Variable* weight = deciding_variable(input);
      if (weight == nullptr || weight->kind != VariableKind::linear_weight) continue;
      const Split split = first_split(node, weight->type).split;
      result_.splits.try_emplace(weight, split.fits(weight->type) ? split : Split{});
    }
    Share share = apply_rule(node);
    if (!share || !are_fitted(node.inputs, share->inputs) ||
        !are_fitted(node.outputs, share->outputs))
      share = alike(node, kWhole);
    share->node = &node;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (const Variable* variable = deciding_variable(node.inputs[i]))
        result_.splits.try_emplace(variable, share->inputs[i].split);
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i]) holdings_[node.outputs[i].id] = share->outputs[i];
    }
    result_.nodes.push_back(std::move(*share));
  }

  /// Chooses the split of a weight [outputs, inputs] at its first use. A layer that is not narrower
  /// than its input is split by its outputs, and the layer after it by its inputs, so that the pair
  /// needs one sum (Shoeybi et al., 2019). Any other matrix is a table of prototypes.
  Holding first_split(const Node& node, const TensorType& weight) const {
    const auto* linear = node.op.as<op::Linear>();
    if (linear == nullptr && !node.op.is<op::Conv>()) return by(Split::rows);
    if (holding_of(node.inputs[0]) == by(Split::columns) &&
        (linear == nullptr || is_affine(*linear)))
      return by(Split::columns);
    if (const auto found = heads_reading_.find(node.outputs[0].id); found != heads_reading_.end())
      return found->second % ranks_ == 0 ? by(Split::rows, 3) : kWhole;
    const bool ends_branch = linear != nullptr && node.inputs[op::Linear::residual];
    if (ends_branch || weight.rows() < weight.columns()) return kWhole;
    return by(Split::rows, linear != nullptr && linear->gated ? 2 : 1);
  }

  static bool is_affine(const op::Linear& linear) {
    return linear.activation == op::Linear::identity && !linear.gated;
  }

  static NodeShare alike(const Node& node, const Holding& holding) {
    return {.inputs = std::vector(node.inputs.size(), holding),
            .outputs = std::vector(node.outputs.size(), holding)};
  }

  Share apply_rule(const Node& node) const {
    const Op& op = node.op;
    if (const auto* linear = op.as<op::Linear>()) return linear_rule(*linear, node);
    if (const auto* gradient = op.as<op::LinearGrad>())
      return linear_gradient_rule(gradient->linear, node);
    if (op.is<op::Conv>() || op.is<op::ConvInputGrad>() || op.is<op::ConvWeightGrad>())
      return head_layer_rule(node);
    if (op.is<op::Attention>() || op.is<op::AttentionGrad>()) return attention_rule(node);
    if (op.is<op::Unary>() || op.is<op::Binary>() || op.is<op::Broadcast>() ||
        (op.is<op::Cast>() && node.inputs[0].shape() == node.outputs[0].shape()))
      return elementwise_rule(node);
    if (const auto* reduce = op.as<op::Reduce>()) return reduce_rule(*reduce, node);
    if (const auto* product = op.as<op::MatMul>()) return matmul_rule(*product, node);
    const Holding x = holding_of(node.inputs[0]);
    return works_by_channel(node) && x.split.axis == Split::columns ? Share(alike(node, x))
                                                                    : std::nullopt;
  }

  /// The inputs are x, weight, bias, scale, residual and kept, and the outputs y and products.
  Share linear_rule(const op::Linear& linear, const Node& node) const {
    const Holding weight = holding_of(node.inputs[op::Linear::weight]);
    if (weight == by(Split::columns) && is_affine(linear)) {
      return NodeShare{.inputs = {weight, weight, kPartial, kWhole, kWhole, kWhole},
                       .outputs = {kWhole, kPartial},
                       .finish = NodeShare::sum_with_residual};
    }
    if (weight.split.axis != Split::rows) return {};
    const Holding products = by(Split::columns, weight.split.blocks);
    const Holding y = linear.gated ? by(Split::columns) : products;
    return NodeShare{.inputs = {kWhole, weight, products, y, y, kWhole}, .outputs = {y, products}};
  }

  /// The inputs are x, weight, products, scale, kept and dy, and the outputs dx, dweight, dbias and
  /// dscale.
  Share linear_gradient_rule(const op::Linear& linear, const Node& node) const {
    const Holding weight = holding_of(node.inputs[op::LinearGrad::weight]);
    if (weight == by(Split::columns) && is_affine(linear)) {
      return NodeShare{.inputs = {weight, weight, kPartial, kWhole, kWhole, kWhole},
                       .outputs = {weight, weight, kWhole, kPartial}};
    }
    if (weight.split.axis != Split::rows) return {};
    const Holding products = by(Split::columns, weight.split.blocks);
    const Holding y = linear.gated ? by(Split::columns) : products;
    return NodeShare{.inputs = {kWhole, weight, products, y, kWhole, y},
                     .outputs = {kPartial, weight, products, y}};
  }

  /// A head's linear layers are convolutions of matrices. This covers their gradients too.
  Share head_layer_rule(const Node& node) const {
    const bool is_for_weight = node.op.is<op::ConvWeightGrad>();
    const Holding weight =
        is_for_weight ? holding_of_primal(node.outputs[0]) : holding_of(node.inputs[1]);
    if (weight != by(Split::rows) && weight != by(Split::columns)) return {};
    const Holding x = weight == by(Split::rows) ? kWhole : by(Split::columns);
    const Holding y = weight == by(Split::rows) ? by(Split::columns) : kWhole;
    if (is_for_weight) return NodeShare{.inputs = {x, y}, .outputs = {weight}};
    const auto [from, to] = node.op.is<op::Conv>() ? std::pair(x, y) : std::pair(y, x);
    return NodeShare{.inputs = {from, weight}, .outputs = {to == kWhole ? kPartial : to}};
  }

  /// Each rank runs some of the heads.
  Share attention_rule(const Node& node) const {
    const Holding qkv = by(Split::columns, 3);
    if (holding_of(node.inputs[0]) != qkv) return {};
    const Holding y = by(Split::columns);
    const Holding log_sums = by(Split::rows);
    if (node.op.is<op::Attention>())
      return NodeShare{.inputs = {qkv, kWhole, kWhole}, .outputs = {y, log_sums}};
    return NodeShare{.inputs = {qkv, kWhole, kWhole, y, log_sums, y}, .outputs = {qkv}};
  }

  /// The result is split like its first operand that is. An operand that is repeated along that
  /// axis is needed whole. A gradient that starts as a broadcast is split like its forward value.
  Share elementwise_rule(const Node& node) const {
    const auto* binary = node.op.as<op::Binary>();
    const auto is_term = [&](Tensor input) { return holding_of(input).is_partial; };
    if (binary != nullptr && binary->function != op::Binary::multiply &&
        std::ranges::all_of(node.inputs, is_term))
      return alike(node, kPartial);

    const TensorType y = node.outputs[0].type();
    Split split = node.op.is<op::Broadcast>() ? holding_of_primal(node.outputs[0]).split : Split{};
    for (const Tensor input : node.inputs) split = split ? split : holding_of(input).split;
    if (!split || (split.axis == Split::rows && y.shape.size() != 2)) return {};
    NodeShare share{.outputs = {{.split = split}}};
    for (const Tensor input : node.inputs) {
      const int64_t length =
          split.axis == Split::rows ? input.type().rows() : input.type().columns();
      share.inputs.push_back(length == 1 ? kWhole : share.outputs[0]);
    }
    return share;
  }

  Share reduce_rule(const op::Reduce& reduce, const Node& node) const {
    const Holding x = holding_of(node.inputs[0]);
    if (!x.split) return {};
    const TensorType from = node.inputs[0].type();
    const TensorType to = node.outputs[0].type();
    const bool keeps_rows = from.rows() == to.rows();
    if (x.split.axis == Split::rows ? keeps_rows : from.columns() == to.columns())
      return alike(node, x);
    if (reduce.function == op::Reduce::sum || reduce.function == op::Reduce::sum_of_squares)
      return NodeShare{.inputs = {x}, .outputs = {kPartial}};
    if (!keeps_rows || to.shape.empty()) return {};
    return NodeShare{.inputs = {x}, .outputs = {kWhole}, .finish = NodeShare::reduce_again};
  }

  /// A product is split by its depth if both factors are, or else by the rows of the first or the
  /// columns of the second.
  Share matmul_rule(const op::MatMul& product, const Node& node) const {
    if (product.batched) return {};
    const auto axis = [&](Split::Axis plain, bool is_transposed) {
      return by(is_transposed == (plain == Split::rows) ? Split::columns : Split::rows);
    };
    const Holding a = holding_of(node.inputs[0]);
    const Holding b = holding_of(node.inputs[1]);
    if (a == axis(Split::columns, product.transpose_a) &&
        b == axis(Split::rows, product.transpose_b))
      return NodeShare{.inputs = {a, b}, .outputs = {kPartial}};
    if (a == axis(Split::rows, product.transpose_a))
      return NodeShare{.inputs = {a, kWhole}, .outputs = {by(Split::rows)}};
    if (b == axis(Split::columns, product.transpose_b))
      return NodeShare{.inputs = {kWhole, b}, .outputs = {by(Split::columns)}};
    return {};
  }

  const LogicalStep& step_;
  const Variables& variables_;
  int rank_;
  int ranks_;
  std::vector<Holding> holdings_;         // by value id, for the outputs of the nodes so far
  std::map<int, int64_t> heads_reading_;  // for each value that is an attention's input
  TensorSharing result_;
};

}  // namespace

TensorSharing derive_sharing(const LogicalStep& step, const Variables& variables, int rank,
                             int ranks) {
  return SharingRules(step, variables, rank, ranks).run();
}

}  // namespace passl
