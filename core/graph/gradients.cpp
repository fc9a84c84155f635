#include "core/graph/gradients.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/layer_ops.h"
#include "core/operations/visit.h"
#include "core/ops.h"
#include "core/support/error.h"

namespace passl {
namespace {

/// Reverse-mode differentiation. A value's gradient is kept as a list of terms, one for each use of
/// the value. Each `rule` takes the gradient of a node's first output and adds a term to each of
/// its inputs. Further outputs, such as batch-norm's statistics, carry no gradient.
class Backward {
 public:
  Backward(Graph& graph, std::span<const Tensor> sources)
      : graph_(graph),
        wanted_(graph.values().size()),
        terms_(graph.values().size()),
        sections_(graph.values().size()) {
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
    const std::vector<Node> forward = graph_.nodes();  // a copy, because the rules append nodes
    // The starting gradient does not depend on the loss's value, so no micro-batch has to wait for
    // the loss of the whole batch.
    add_term(loss, [&] { return scale ? scale : graph_.constant(loss.type(), {1}); });
    for (size_t i = forward.size(); i-- > 0;) {
      const Node& node = forward[i];
      current_ = i;
      if (terms_[node.outputs.front().id].empty()) continue;
      graph_.enter({.block = node.section.block, .is_backward = true});
      visit(node.op, [&](const auto& op) { rule(op, node); });
    }
    graph_.enter({.is_backward = true});
  }

  /// The terms are added up where the last one was made, which in a pipeline is the stage that
  /// holds
  /// the source.
  Tensor total_for_source(Tensor source) {
    const Section outer = graph_.section();
    graph_.enter(sections_[source.id]);
    const Tensor sum = total(source);
    graph_.enter(outer);
    return sum;
  }

 private:
  Tensor total(Tensor tensor) {
    require(!terms_[tensor.id].empty(), "the loss does not depend on a {} that it should",
            to_string(tensor.type()));
    return merged_terms(tensor, 1).front();
  }

  bool wants(Tensor tensor) const { return tensor && wanted_[tensor.id]; }

  /// Adds a term to the gradient of `tensor`. `make_term` appends nodes, so it is called only if
  /// that gradient is needed.
  template <class MakeTerm>
  void add_term(Tensor tensor, const MakeTerm& make_term) {
    if (!wants(tensor)) return;
    graph_.mark_as_gradient(terms_[tensor.id].emplace_back(make_term()), tensor);
    sections_[tensor.id] = graph_.section();
  }

  /// Adds up the last terms of a gradient until no more than `at_most` remain.
  const std::vector<Tensor>& merged_terms(Tensor tensor, size_t at_most) {
    std::vector<Tensor>& terms = terms_[tensor.id];
    while (terms.size() > at_most) {
      const Tensor last = terms.back();
      terms.pop_back();
      terms.back() = terms.back() + last;
    }
    return terms;
  }

  Tensor incoming(const Node& node) { return total(node.outputs.front()); }

  /// Adds a term that one dedicated gradient operation computes from `operands`.
  void add_term_from(Tensor input, const Op& op, const std::vector<Tensor>& operands) {
    add_term(input, [&] { return graph_.add(op, operands, {input.type()}).front(); });
  }

  /// Adds the terms that one operation computes for several inputs. It is given no output for an
  /// input that is absent from the list.
  void add_terms_from(const std::vector<Tensor>& inputs, const Op& op,
                      const std::vector<Tensor>& operands) {
    std::vector<TensorType> types;
    types.reserve(inputs.size());
    for (const Tensor input : inputs) types.push_back(input.type());
    const std::vector<Tensor> results = graph_.add(op, operands, types);
    for (size_t i = 0; i < inputs.size(); ++i) add_term(inputs[i], [&] { return results[i]; });
  }

  Tensor if_wanted(Tensor tensor) const { return wants(tensor) ? tensor : Tensor{}; }

  /// Sums a gradient over the rows or columns along which `operand` was repeated.
  static Tensor sum_to_shape_of(Tensor gradient, Tensor operand) {
    if (gradient.shape() == operand.shape()) return gradient;
    return reduce(gradient, {op::Reduce::sum}, operand.shape());
  }

  void rule(const op::Conv& conv, const Node& node) {
    const Tensor x = node.inputs[0];
    const Tensor weight = node.inputs[1];
    const Tensor dy = incoming(node);
    // The weight goes first, so that x can be freed before dx is made.
    add_term_from(weight, op::ConvWeightGrad{conv}, {x, dy});
    add_term_from(x, op::ConvInputGrad{conv}, {dy, weight});
  }

  /// Serves both kinds of batch-norm, whose first four inputs are the same.
  void add_norm_terms(const op::BatchNormGrad& gradient, const Node& node, Tensor moments) {
    using Forward = op::BatchNorm;
    const Tensor x = node.inputs[Forward::x];
    const Tensor scale = node.inputs[Forward::scale];
    const Tensor shift = node.inputs[Forward::shift];
    const Tensor residual = node.inputs[Forward::residual];
    const Tensor y = node.outputs[Forward::y];
    std::vector<Tensor> dy = merged_terms(y, 2);
    dy.resize(2);
    const auto results =
        graph_.add(gradient, {x, scale, shift, moments, residual ? y : Tensor{}, dy[0], dy[1]},
                   {x.type(), scale.type(), shift.type(), residual.type()});
    for (size_t i = 0; i < results.size(); ++i)
      add_term(node.inputs[i], [&] { return results[i]; });
  }

  void rule(const op::BatchNorm& norm, const Node& node) {
    add_norm_terms({norm}, node, node.outputs[op::BatchNorm::moments]);
  }

  void rule(const op::FrozenNorm& norm, const Node& node) {
    const Tensor variance = node.inputs[op::FrozenNorm::variance];
    const Tensor moments = join_tokens(reshape(variance, {1, 1, variance.type().columns()}),
                                       node.inputs[op::FrozenNorm::mean], {});  // [1, 2, C]
    add_norm_terms({.norm = {.relu = norm.relu}, .mode = op::BatchNormGrad::frozen}, node, moments);
  }

  void rule(const op::MaxPool& pool, const Node& node) {
    add_term_from(node.inputs[0], op::MaxPoolGrad{pool}, {incoming(node), node.outputs[1]});
  }

  void rule(const op::AveragePool& /*op*/, const Node& node) {
    add_term_from(node.inputs[0], op::AveragePoolGrad{}, {incoming(node)});
  }

  void rule(const op::AveragePoolGrad& /*op*/, const Node& node) {
    add_term(node.inputs[0], [&] { return average_pool(incoming(node)); });
  }

  void rule(const op::Linear& linear, const Node& node) {
    using enum op::Linear::Input;
    const std::vector<Tensor>& in = node.inputs;
    const Tensor dy = incoming(node);
    add_term(in[residual], [&] { return dy; });
    const std::vector wanted{if_wanted(in[x]), if_wanted(in[weight]), if_wanted(in[bias]),
                             if_wanted(in[scale])};
    if (std::ranges::none_of(wanted, &Tensor::operator bool)) return;

    Tensor products;
    if (linear.activation != op::Linear::identity || linear.gated || wants(in[scale])) {
      TensorType type = dy.type();
      type.shape.back() = in[weight].shape()[0];
      products = graph_.add_output(current_, op::Linear::products, type);
    }
    add_terms_from(wanted, op::LinearGrad{linear},
                   {in[x], in[weight], products, in[scale], in[kept], dy});
  }

  void rule(const op::LayerNorm& norm, const Node& node) {
    const Tensor x = node.inputs[op::LayerNorm::x];
    const Tensor dy = incoming(node);
    const Tensor added = terms_[x.id].empty() ? Tensor{} : total(x);
    terms_[x.id].clear();
    add_terms_from(node.inputs, op::LayerNormGrad{norm},
                   {x, node.inputs[op::LayerNorm::scale], dy, added});
  }

  void rule(const op::DepthwiseConv& /*op*/, const Node& node) {
    add_terms_from(node.inputs, op::DepthwiseConvGrad{},
                   {node.inputs[0], node.inputs[1], incoming(node)});
  }

  void rule(const op::Attention& attention, const Node& node) {
    const Tensor y = node.outputs[op::Attention::y];
    const Tensor log_sums =
        graph_.add_output(current_, op::Attention::log_sums,
                          {master_type(y.dtype()), {y.shape()[0], attention.heads, y.shape()[1]}});
    std::vector<Tensor> operands = node.inputs;
    operands.insert(operands.end(), {y, log_sums, incoming(node)});
    add_term_from(node.inputs[op::Attention::qkv], op::AttentionGrad{attention}, operands);
  }

  void rule(const op::SpliceTokens& splice, const Node& node) {
    const op::SpliceSizes sizes(describe(node));
    const Tensor dy = incoming(node);
    const auto sum_over_images = [&](Tensor tokens, Tensor table) {
      if (sizes.images > 1)
        tokens = column_sums(reshape(tokens, {sizes.images, table.type().elements()}));
      return reshape(tokens, table.shape());
    };
    const Tensor prefix = node.inputs[op::SpliceTokens::prefix];
    const Tensor positions = node.inputs[op::SpliceTokens::positions];
    add_term(positions, [&] { return sum_over_images(dy, positions); });
    add_term(prefix, [&] {
      const TensorType part{dy.dtype(), {sizes.images, sizes.prefix, sizes.channels}};
      return sum_over_images(graph_.add(op::SpliceTokens{-splice.first}, {dy, {}, {}}, {part})[0],
                             prefix);
    });
    add_term_from(node.inputs[0], op::SpliceTokens{sizes.prefix - splice.first}, {dy, {}, {}});
  }

  void rule(const op::SelectTokens& selection, const Node& node) {
    add_term_from(node.inputs[0], op::SelectTokens{!selection.scatters},
                  {incoming(node), node.inputs[1]});
  }

  void rule(const op::Cast& cast, const Node& node) {
    add_term_from(node.inputs[0], cast, {incoming(node)});
  }

  void rule(const op::Regroup& how, const Node& node) {
    add_term_from(node.inputs[0], op::Regroup{how.groups, !how.inverse}, {incoming(node)});
  }

  void rule(const op::Mask& /*op*/, const Node& node) {
    add_term(node.inputs[0], [&] { return mask(incoming(node), node.inputs[1], 0); });
  }

  void rule(const op::Unary& unary, const Node& node) {
    const Tensor x = node.inputs[0];
    const Tensor y = node.outputs[0];
    const Tensor dy = incoming(node);
    add_term(x, [&] {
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
    add_term(a, [&] { return sum_to_shape_of(product ? dy * b : dy, a); });
    add_term(b, [&] {
      const Tensor term = sum_to_shape_of(product ? dy * a : dy, b);
      return binary.function == op::Binary::subtract ? term * -1.0 : term;
    });
  }

  void rule(const op::Reduce& reduction, const Node& node) {
    const Tensor x = node.inputs[0];
    const Tensor dy = incoming(node);
    add_term(x, [&] {
      if (reduction.function == op::Reduce::sum) return broadcast(dy, x.shape());
      if (reduction.function == op::Reduce::sum_of_squares) return x * (dy * 2.0);
      if (reduction.function == op::Reduce::maximum)
        return affine(above(node.outputs[0] - x, 0), -1, 1) * dy;
      return exp(x - node.outputs[0]) * dy;
    });
  }

  void rule(const op::Broadcast& /*op*/, const Node& node) {
    add_term(node.inputs[0], [&] { return sum_to_shape_of(incoming(node), node.inputs[0]); });
  }

  void rule(const op::MatMul& product, const Node& node) {
    const Tensor a = node.inputs[0];
    const Tensor b = node.inputs[1];
    const Tensor dy = incoming(node);
    const bool ta = product.transpose_a;
    const bool tb = product.transpose_b;
    const bool batched = product.batched;
    add_term(a, [&] {
      return ta ? matmul(b, dy, {.transpose_a = tb, .transpose_b = true, .batched = batched})
                : matmul(dy, b, {.transpose_b = !tb, .batched = batched});
    });
    add_term(b, [&] {
      return tb ? matmul(dy, a, {.transpose_a = true, .transpose_b = ta, .batched = batched})
                : matmul(a, dy, {.transpose_a = !ta, .batched = batched});
    });
  }

  template <class Other>
  void rule(const Other& /*op*/, const Node& node) {
    require(false, "{} has no gradient", name_of(node.op));
  }

  Graph& graph_;
  size_t current_ = 0;                      // the number of the node whose rule is running
  std::vector<bool> wanted_;                // for each value id, whether it depends on a source
  std::vector<std::vector<Tensor>> terms_;  // for each value id, the terms of its gradient
  std::vector<Section> sections_;           // for each value id, that of its last term
};

}  // namespace

std::vector<Tensor> gradients(Tensor loss, std::span<const Tensor> sources, Tensor scale) {
  require(loss.type().elements() == 1, "a loss is a scalar, not {}", to_string(loss.type()));
  Backward backward(*loss.graph, sources);
  backward.run(loss, scale);
  std::vector<Tensor> results;
  for (const Tensor source : sources) results.push_back(backward.total_for_source(source));
  return results;
}

}  // namespace passl
