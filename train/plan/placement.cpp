#include "train/plan/placement.h"

#include <algorithm>
#include <map>
#include <stdexcept>

#include "core/operations/elementwise.h"
#include "core/operations/matrices.h"
#include "core/operations/norm.h"
#include "core/support/error.h"
#include "train/plan/phasing.h"

namespace passl {
namespace {

/// Walks the logical graph once, forward and backward passes alike. The distributions of a node's
/// inputs decide those of its outputs, and a conversion is inserted wherever an input does not fit.
class Placer {
 public:
  Placer(const LogicalStep& step, const BatchPartition& partition)
      : step_(step), partition_(partition) {
    for (const Value& value : step.graph->values()) current_.add(items().add({.type = value.type}));
    for (const Tensor input : step.sharded_inputs)
      items()[item_of(id_of(input))].distribution = sharded;
  }

  Placement run() {
    for (const Node* node : step_.live_nodes()) add_node(*node);

    section_ = {.is_backward = true};
    for (size_t i = 0; i < step_.sums.size(); ++i) {
      const ItemId id = current_[id_of(step_.sums[i].value)];
      const std::vector<Term> terms = terms_of(id);
      require(!is(id, sharded) && items()[terms.front().item].producer.has_value(),
              "{} is no sum over the batch", step_.sums[i].variable.name);
      for (const Term& term : terms) result_.accumulations.push_back({term, static_cast<SumId>(i)});
    }
    for (const LogicalStep::Output& output : step_.gathered)
      result_.gathered.push_back(convert(current_[id_of(output.value)], Task::all_gather));
    return std::move(result_);
  }

 private:
  static constexpr Distribution replicated = Distribution::replicated;
  static constexpr Distribution sharded = Distribution::sharded;
  static constexpr Distribution partial = Distribution::partial;

  /// The distribution of each output of a node.
  using Distributions = std::vector<Distribution>;

  IdVector<ItemId, Item>& items() { return result_.items; }

  /// An absent operand counts as replicated, since it needs no conversion.
  bool is(Operand operand, Distribution distribution) const {
    return (operand ? result_.items[*operand].distribution : replicated) == distribution;
  }

  std::vector<Term> terms_of(ItemId id) const {
    const Item& item = result_.items[id];
    return item.terms.empty() ? std::vector<Term>{{id, 1}} : item.terms;
  }

  /// Adds a task that converts an item, and returns the converted copy.
  ItemId convert(ItemId id, Task::Kind kind) {
    const TaskId task = result_.tasks.next_id();
    std::vector<Operand> inputs;
    for (const Term& term : terms_of(id)) {
      inputs.emplace_back(term.item);
      if (is(id, partial)) result_.accumulations.push_back({term, task});
    }
    const bool replicates = kind == Task::all_gather || kind == Task::all_reduce;
    const ItemId copy = items().add({.type = items()[id].type,
                                     .distribution = replicates ? replicated : sharded,
                                     .producer = task});
    result_.tasks.add({.kind = kind, .inputs = inputs, .outputs = {copy}, .section = section_});
    return copy;
  }

  /// Replaces an operand by a replicated copy, which is made only once for each item.
  void replicate(Operand& operand) {
    if (!operand || is(operand, replicated)) return;
    const ItemId id = *operand;
    if (!replicas_.contains(id))
      replicas_[id] = convert(id, is(id, sharded) ? Task::all_gather : Task::all_reduce);
    operand = replicas_[id];
  }

  /// The gradient of a sharded value must itself be sharded.
  bool is_gradient_of_sharded(Tensor output) const {
    const int primal = step_.graph->values()[output.id].gradient_of;
    return primal >= 0 && is(current_[static_cast<ValueId>(primal)], sharded);
  }

  void add_node(const Node& node) {
    section_ = node.section;
    std::vector<Operand> inputs;
    inputs.reserve(node.inputs.size());
    for (const Tensor input : node.inputs)
      inputs.push_back(input ? Operand(current_[id_of(input)]) : std::nullopt);
    if (!fold_linear(node, inputs)) add_task(node, std::move(inputs));

    for (const Tensor output : node.outputs) {
      if (!output) continue;
      const ItemId id = item_of(id_of(output));
      if (is(id, sharded) || !is_gradient_of_sharded(output)) continue;
      current_[id_of(output)] = convert(id, is(id, partial) ? Task::reduce_scatter : Task::slice);
    }
  }

  /// A multiple or another shape of a partial value, or the sum or difference of two, needs no
  /// task: it is a new list of terms. Returns whether `node` is one of those.
  bool fold_linear(const Node& node, const std::vector<Operand>& inputs) {
    std::vector<double> factors;
    const auto* unary = node.op.as<op::Unary>();
    const auto* binary = node.op.as<op::Binary>();
    const bool reshapes = node.op.is<op::Cast>() &&
                          node.inputs[0].dtype() == node.outputs[0].dtype() &&
                          node.inputs[0].shape() != node.outputs[0].shape();
    if (reshapes) {
      factors = {1};
    } else if (unary != nullptr && unary->function == op::Unary::affine && unary->b == 0) {
      factors = {unary->a};
    } else if (binary != nullptr && binary->function != op::Binary::multiply) {
      factors = {1, binary->function == op::Binary::add ? 1.0 : -1.0};
    } else {
      return false;
    }
    Item& output = items()[item_of(id_of(node.outputs[0]))];
    std::vector<Term> terms;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Operand input = inputs[i];
      if (!input || !is(input, partial) || (!reshapes && items()[*input].type != output.type))
        return false;
      for (const Term& term : terms_of(*input))
        terms.push_back({term.item, term.factor * factors[i]});
    }
    output.distribution = partial;
    output.terms = std::move(terms);
    return true;
  }

  void add_task(const Node& node, std::vector<Operand> inputs) {
    for (Operand& input : inputs) {
      if (is(input, partial)) replicate(input);
    }
    const bool reads_shard =
        std::ranges::any_of(inputs, [&](Operand input) { return is(input, sharded); });
    // The gradient of a sum over images starts as a broadcast, and each part can make its own rows.
    const bool makes_shard = node.op.is<op::Broadcast>() && is_gradient_of_sharded(node.outputs[0]);
    Task task{.node = &node, .inputs = std::move(inputs), .section = section_};
    Distributions distributions;
    if (reads_shard || makes_shard) distributions = apply_rule(node, task);
    if (distributions.empty()) {
      task.kind = Task::replicated;
      for (Operand& input : task.inputs) replicate(input);
      distributions.assign(node.outputs.size(), replicated);
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      task.outputs.emplace_back();
      if (!node.outputs[i]) continue;
      const ItemId id = item_of(id_of(node.outputs[i]));
      task.outputs.back() = id;
      items()[id].distribution = distributions[i];
      items()[id].producer = result_.tasks.next_id();
    }
    result_.tasks.add(std::move(task));
  }

  // A rule returns the distributions of a node's outputs, and may change the task's kind and
  // convert its inputs. If it returns none, the inputs are gathered and every rank runs the node on
  // the global batch.

  Distributions apply_rule(const Node& node, Task& task) {
    const auto all = [&](Distribution each) { return Distributions(node.outputs.size(), each); };
    switch (node.op.traits().batch_use) {
      case BatchUse::per_image: return all(sharded);
      case BatchUse::sums_images: return all(partial);
      case BatchUse::layer_gradient: {
        Distributions distributions = all(partial);
        distributions.front() = sharded;
        return distributions;
      }
      case BatchUse::moves_images: task.kind = Task::cross_group; return all(sharded);
      case BatchUse::conditional:
        if (node.op.is<op::Binary>()) return binary_rule(task);
        if (const auto* reduce = node.op.as<op::Reduce>()) return reduce_rule(*reduce, node);
        if (const auto* product = node.op.as<op::MatMul>()) return matmul_rule(*product, task);
        if (const auto* norm = node.op.as<op::BatchNorm>()) return norm_rule(*norm, task);
        if (const auto* gradient = node.op.as<op::BatchNormGrad>())
          return norm_gradient_rule(*gradient, task);
        break;
      case BatchUse::outside_step: break;
    }
    throw std::logic_error(
        fmt::format("train/plan/placement.cpp has no rule for {}", name_of(node.op)));
  }

  /// A replicated operand with one row is broadcast. One with a row for each image must be sliced.
  Distributions binary_rule(Task& task) {
    for (Operand& input : task.inputs) {
      if (input && is(input, replicated) && items()[*input].type.rows() > 1)
        input = convert(*input, Task::slice);
    }
    return {sharded};
  }

  /// A sum over images is partial. A maximum or log-sum-exp over images needs all rows.
  static Distributions reduce_rule(const op::Reduce& reduce, const Node& node) {
    if (node.outputs[0].type().rows() == node.inputs[0].type().rows()) return {sharded};
    const bool is_sum =
        reduce.function == op::Reduce::sum || reduce.function == op::Reduce::sum_of_squares;
    return is_sum ? Distributions{partial} : Distributions{};
  }

  /// The rows of a b are those of a, but each needs all of b: that is where a contrastive loss
  /// gathers its negatives. With both sharded, the product a' b sums over images.
  Distributions matmul_rule(const op::MatMul& product, Task& task) {
    if (product.batched) return {sharded};
    if (!is(task.inputs[0], sharded)) return {};
    if (!product.transpose_a) {
      replicate(task.inputs[1]);
      return {sharded};
    }
    const bool sums_images = is(task.inputs[1], sharded) && !product.transpose_b;
    return sums_images ? Distributions{partial} : Distributions{};
  }

  /// Batch-norm runs on each part alone only if every part holds whole groups.
  Task::Kind kind_of_norm(const op::BatchNorm& norm) const {
    require(norm.groups == 1 || norm.groups == partition_.batch.count,
            "batch-norm is over the batch's groups or over all of it");
    const bool is_local = norm.groups == partition_.batch.count && !partition_.groups_span_ranks();
    return is_local ? Task::per_group : Task::cross_group;
  }

  /// The outputs are y, moments, mean and variance.
  Distributions norm_rule(const op::BatchNorm& norm, Task& task) const {
    task.kind = kind_of_norm(norm);
    return {sharded, task.kind == Task::per_group ? sharded : replicated, partial, partial};
  }

  /// The outputs are dx, dscale, dshift and dresidual.
  Distributions norm_gradient_rule(const op::BatchNormGrad& gradient, Task& task) const {
    if (gradient.mode != op::BatchNormGrad::frozen) task.kind = kind_of_norm(gradient.norm);
    return {sharded, partial, partial, sharded};
  }

  const LogicalStep& step_;
  const BatchPartition& partition_;
  Placement result_;
  Section section_;  // that of the node being placed, which its conversions share
  /// The item that later nodes read for each value. It is a converted copy if the value is a
  /// gradient that had to be sharded.
  IdVector<ValueId, ItemId> current_;
  std::map<ItemId, ItemId> replicas_;  // the replicated copy of each item that has one
};

}  // namespace

Placement place(const LogicalStep& step, const BatchPartition& partition) {
  Placement placement = Placer(step, partition).run();
  if (partition.accumulates()) assign_phases(placement);
  return placement;
}

}  // namespace passl
