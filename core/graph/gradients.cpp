#include "core/graph/gradients.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/operations/convolution.h"
#include "core/operations/elementwise.h"
#include "core/operations/matrices.h"
#include "core/operations/norm.h"
#include "core/operations/pooling.h"
#include "core/operations/rows.h"
#include "core/operations/visit.h"
#include "core/ops.h"
#include "core/support/error.h"

namespace passl {
namespace {

/// Reverse-mode differentiation. Each `rule` hands a node's inputs their share of the gradient that
/// has reached its first output; further outputs are by-products that carry none.
class Backward {
 public:
  Backward(Graph& graph, std::span<const Tensor> sources)
      : graph_(graph), wanted_(graph.values().size()), shares_(graph.values().size()) {
    for (const Tensor source : sources) wanted_[source.id] = true;
    for (const Node& node : graph.nodes()) {
      const auto* copy = node.op.as<op::Cast>();
      if (copy != nullptr && copy->stops_gradient) continue;
      if (std::ranges::any_of(node.inputs, [&](Tensor input) { return wants(input); })) {
        wanted_[node.outputs.front().id] = true;
      }
    }
  }

  void run(Tensor loss, Tensor scale) {
    const std::vector<Node> forward = graph_.nodes();  // a copy, since the rules append
    // It does not depend on the loss, so that no part of the batch has to wait for the whole
    // batch's loss.
    give(loss, [&] { return scale ? scale : graph_.constant(loss.type(), {1}); });
    for (size_t i = forward.size(); i-- > 0;) {
      const Node& node = forward[i];
      if (shares_[node.outputs.front().id].empty()) continue;
      graph_.enter({node.section.block, true});
      visit(node.op, [&](const auto& op) { rule(op, node); });
    }
    graph_.enter({.is_backward = true});
  }

  Tensor total(Tensor tensor) {
    require(!shares_[tensor.id].empty(), "the loss does not depend on a {} that it should",
            to_string(tensor.type()));
    return merged_shares(tensor, 1).front();
  }

 private:
  bool wants(Tensor tensor) const { return tensor && wanted_[tensor.id]; }

  /// `share` is called, and so adds nodes, only if the gradient of `tensor` is needed.
  template <class Share>
  void give(Tensor tensor, const Share& share) {
    if (wants(tensor)) graph_.mark_as_gradient(shares_[tensor.id].emplace_back(share()), tensor);
  }

  const std::vector<Tensor>& merged_shares(Tensor tensor, size_t at_most) {
    std::vector<Tensor>& shares = shares_[tensor.id];
    while (shares.size() > at_most) {
      const Tensor last = shares.back();
      shares.pop_back();
      shares.back() = shares.back() + last;
    }
    return shares;
  }

  Tensor incoming(const Node& node) { return total(node.outputs.front()); }

  /// Gives `input` the result of one dedicated operation.
  void give_result(Tensor input, const Op& op, const std::vector<Tensor>& operands) {
    give(input, [&] { return graph_.add(op, operands, {input.type()}).front(); });
  }

  /// Undoes broadcasting.
  static Tensor fit(Tensor gradient, Tensor operand) {
    if (gradient.shape() == operand.shape()) return gradient;
    return reduce(gradient, {op::Reduce::sum}, operand.shape());
  }

  void rule(const op::Conv& conv, const Node& node) {
    const Tensor x = node.inputs[0];
    const Tensor weight = node.inputs[1];
    const Tensor dy = incoming(node);
    // The weight goes first, so that x can be freed before dx is made.
    give_result(weight, op::ConvWeightGrad{conv}, {x, dy});
    give_result(x, op::ConvInputGrad{conv}, {dy, weight});
  }

  void rule(const op::BatchNorm& norm, const Node& node) {
    using Forward = op::BatchNorm;
    const Tensor x = node.inputs[Forward::x];
    const Tensor scale = node.inputs[Forward::scale];
    const Tensor shift = node.inputs[Forward::shift];
    const Tensor residual = node.inputs[Forward::residual];
    const Tensor y = node.outputs[Forward::y];
    std::vector<Tensor> dy = merged_shares(y, 2);
    dy.resize(2);
    const auto results = graph_.add(
        op::BatchNormGrad{norm},
        {x, scale, shift, node.outputs[Forward::moments], residual ? y : Tensor{}, dy[0], dy[1]},
        {x.type(), scale.type(), shift.type(), residual.type()});
    for (size_t i = 0; i < results.size(); ++i) give(node.inputs[i], [&] { return results[i]; });
  }

  void rule(const op::MaxPool& pool, const Node& node) {
    give_result(node.inputs[0], op::MaxPoolGrad{pool}, {incoming(node), node.outputs[1]});
  }

  void rule(const op::AveragePool& /*op*/, const Node& node) {
    give_result(node.inputs[0], op::AveragePoolGrad{}, {incoming(node)});
  }

  void rule(const op::Cast& cast, const Node& node) {
    give_result(node.inputs[0], cast, {incoming(node)});
  }

  void rule(const op::Regroup& how, const Node& node) {
    give_result(node.inputs[0], op::Regroup{how.groups, !how.inverse}, {incoming(node)});
  }

  void rule(const op::Mask& /*op*/, const Node& node) {
    give(node.inputs[0], [&] { return mask(incoming(node), node.inputs[1], 0); });
  }

  void rule(const op::Unary& unary, const Node& node) {
    const Tensor x = node.inputs[0];
    const Tensor y = node.outputs[0];
    const Tensor dy = incoming(node);
    give(x, [&] {
      switch (unary.function) {
        case op::Unary::affine: return dy * unary.a;
        case op::Unary::power: return dy * (pow(x, unary.a - 1) * unary.a);
        case op::Unary::exp: return dy * y;
        case op::Unary::softplus: return dy * sigmoid(x);
        case op::Unary::sigmoid: return dy * (y * affine(y, -1, 1));
        case op::Unary::at_least: return dy * above(y, unary.a);
        case op::Unary::normal_cdf:
          return dy * (exp(x * x * -0.5) / std::sqrt(2 * std::numbers::pi));
        case op::Unary::above:
        case op::Unary::is_finite: break;
      }
      return dy * 0.0;
    });
  }

  void rule(const op::Binary& binary, const Node& node) {
    const Tensor a = node.inputs[0];
    const Tensor b = node.inputs[1];
    const Tensor dy = incoming(node);
    const bool product = binary.function == op::Binary::multiply;
    give(a, [&] { return fit(product ? dy * b : dy, a); });
    give(b, [&] {
      const Tensor share = fit(product ? dy * a : dy, b);
      return binary.function == op::Binary::subtract ? share * -1.0 : share;
    });
  }

  void rule(const op::Reduce& reduction, const Node& node) {
    const Tensor x = node.inputs[0];
    const Tensor dy = incoming(node);
    give(x, [&] {
      if (reduction.function == op::Reduce::sum) return broadcast(dy, x.shape());
      if (reduction.function == op::Reduce::sum_of_squares) return x * (dy * 2.0);
      if (reduction.function == op::Reduce::maximum)
        return affine(above(node.outputs[0] - x, 0), -1, 1) * dy;
      return exp(x - node.outputs[0]) * dy;
    });
  }

  void rule(const op::Broadcast& /*op*/, const Node& node) {
    give(node.inputs[0], [&] { return fit(incoming(node), node.inputs[0]); });
  }

  void rule(const op::MatMul& product, const Node& node) {
    const Tensor a = node.inputs[0];
    const Tensor b = node.inputs[1];
    const Tensor dy = incoming(node);
    const bool ta = product.transpose_a;
    const bool tb = product.transpose_b;
    const bool each = product.batched;
    give(a,
         [&] { return ta ? matmul(b, dy, {tb, true, each}) : matmul(dy, b, {false, !tb, each}); });
    give(b,
         [&] { return tb ? matmul(dy, a, {true, ta, each}) : matmul(a, dy, {!ta, false, each}); });
  }

  template <class Other>
  void rule(const Other& /*op*/, const Node& node) {
    require(false, "{} has no gradient", name_of(node.op));
  }

  Graph& graph_;
  std::vector<bool> wanted_;                 // by value: whether it depends on a source
  std::vector<std::vector<Tensor>> shares_;  // by value: the terms of its gradient
};

}  // namespace

std::vector<Tensor> gradients(Tensor loss, std::span<const Tensor> sources, Tensor scale) {
  require(loss.type().elements() == 1, "a loss is a scalar, not {}", to_string(loss.type()));
  Backward backward(*loss.graph, sources);
  backward.run(loss, scale);
  std::vector<Tensor> results;
  for (const Tensor source : sources) results.push_back(backward.total(source));
  return results;
}

}  // namespace passl
