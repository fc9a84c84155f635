#include "train/plan/passes.h"

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>
#include <utility>

#include "core/operations/collective.h"
#include "core/operations/elementwise.h"
#include "core/ops.h"
#include "core/support/error.h"
#include "train/parallel/across_ranks.h"
#include "train/parallel/tensor/resplit.h"
#include "train/plan/placement.h"

namespace passl {
namespace {

/// The variables through which the graphs of a step pass values to one another.
struct PassState {
  /// A variable that a multiple of an item is added to.
  struct Accumulator {
    Variable variable;
    double factor;
  };
  /// When a task runs. Later tasks compare greater.
  using Position = std::pair<Phase, TaskId>;

  PassState(const LogicalStep& logical_step, const PassOptions& pass_options, Variables& declared)
      : step(logical_step),
        options(pass_options),
        variables(declared),
        placement(place(step, options.partition)),
        accumulates(options.partition.accumulates()),
        first_row(variables.declare("cursor", {step.sums.front().variable.type.dtype, {}},
                                    Region::exchange)),
        bucket_completions(options.buckets.size()) {
    for (const Accumulation& accumulation : placement.accumulations) add(accumulation);
    for (size_t i = 0; i < step.gathered.size(); ++i)
      saved[placement.gathered[i]] = step.gathered[i].variable;
    for (const LogicalStep::Output& output : step.kept)
      saved[item_of(id_of(output.value))] = output.variable;
  }

  void add(const Accumulation& accumulation) {
    const Term& term = accumulation.term;
    const Item& item = placement.items[term.item];
    if (!item.producer) throw std::logic_error("a term of a sum is not computed by any task");
    const Position position{placement.tasks[*item.producer].phase, *item.producer};

    const Variable* variable = nullptr;
    if (const TaskId* reduction = std::get_if<TaskId>(&accumulation.target)) {
      const Operand output = placement.tasks[*reduction].outputs[0];
      if (!output) throw std::logic_error("a reduction has no output");
      const Item& total = placement.items[*output];
      variable = &variables.declare(fmt::format("total.{}", index_of(*reduction)), total.type,
                                    Region::exchange);
      partial_sums[*reduction] = *variable;
    } else {
      variable = &step.sums[index_of(std::get<SumId>(accumulation.target))].variable;
    }
    // The variable will be summed over the ranks, so only one rank may add a replicated term.
    const bool counts = item.distribution == Distribution::partial || options.partition.rank == 0;
    accumulators[term.item].push_back({*variable, counts ? term.factor : 0});

    for (size_t i = 0; i < options.buckets.size(); ++i) {
      if (options.buckets[i].holds(*variable) && bucket_completions[i] < position)
        bucket_completions[i] = position;
    }
  }

  const LogicalStep& step;
  const PassOptions& options;
  Variables& variables;
  Placement placement;
  bool accumulates;
  /// A scalar on the device: where the current micro-batch starts among the rank's rows. It lets
  /// one graph serve several micro-batches.
  Variable first_row;

  std::map<ItemId, std::vector<Accumulator>> accumulators;
  /// The variable in which each all-reduce or reduce-scatter task's input is added up.
  std::map<TaskId, Variable> partial_sums;
  /// For each bucket, the task that adds its last term.
  std::vector<std::optional<Position>> bucket_completions;
  /// The variables that hold items for a later phase, or for the update. Phases are built last
  /// first, so that each knows what the later ones need it to save.
  std::map<ItemId, Variable> saved;
};

/// The rows that one graph works on.
struct PassRows {
  BatchSlice slice;
  /// Whether no more rows follow in this phase.
  bool is_last = true;
};

/// Builds the graph of one phase, for one size of micro-batch.
class PassBuilder {
 public:
  PassBuilder(PassState& state, Phase phase, PassRows rows)
      : state_(state),
        partition_(state.options.partition),
        items_(state.placement.items),
        tasks_(state.placement.tasks),
        phase_(phase),
        rows_(rows) {}

  std::unique_ptr<Graph> build() {
    graph_->enter({Section::kEverywhere});
    if (state_.accumulates && phase_ == Phase{0}) clear_sums();
    if (is_per_micro_batch()) {
      // The graph works from a copy, because a pipeline may run the next micro-batch's forward pass
      // before this one's backward pass.
      first_row_ =
          graph_->add(op::Cast{}, {graph_->read(state_.first_row)}, {state_.first_row.type})[0];
    }
    bool is_reducing = false;
    for (const TaskId id : tasks_.ids()) {
      if (tasks_[id].phase != phase_) continue;
      store_outputs(tasks_[id], run(id));
      is_reducing |= start_completed_buckets(id);
    }
    if (is_reducing) graph_->update(op::Collective{op::Collective::wait}, {}, {});
    if (is_per_micro_batch()) advance_first_row();
    return std::move(graph_);
  }

 private:
  bool is_per_micro_batch() const { return phase_.kind() == Phase::per_micro_batch; }

  void clear_sums() {
    const Tensor zero = graph_->constant(state_.first_row.type, {0});
    for (const Bucket& bucket : state_.options.buckets)
      graph_->update(op::Broadcast{}, {zero}, {bucket.range});
    for (const auto& [task, partial_sum] : state_.partial_sums)
      graph_->update(op::Broadcast{}, {zero}, {partial_sum});
  }

  /// Starts the reduction of each bucket that `task` has completed, and returns whether there is
  /// any.
  bool start_completed_buckets(TaskId task) {
    if (!rows_.is_last || partition_.ranks == 1 || !state_.options.overlaps_reductions)
      return false;
    bool has_started = false;
    for (size_t i = 0; i < state_.options.buckets.size(); ++i) {
      if (state_.bucket_completions[i] != PassState::Position(phase_, task)) continue;
      state_.options.buckets[i].start_reduction(*graph_, partition_.rank);
      has_started = true;
    }
    return has_started;
  }

  /// Moves on to the next micro-batch, or back to row 0 after the last.
  void advance_first_row() {
    const op::Unary advance{.function = op::Unary::affine,
                            .a = rows_.is_last ? 0.0 : 1.0,
                            .b = rows_.is_last ? 0.0 : static_cast<double>(rows_.slice.images)};
    graph_->enter({Section::kEverywhere});
    graph_->update(advance, {graph_->read(state_.first_row)}, {state_.first_row});
  }

  /// Returns an item's type with all of this rank's rows.
  TensorType type_on_rank(const Item& item) const {
    const bool is_sharded = item.distribution == Distribution::sharded;
    return is_sharded ? with_rows(item.type, partition_.own().images) : item.type;
  }

  /// Whether an item of an earlier phase is computed again in this one, instead of being saved for
  /// all of the rank's rows. This is the memory that micro-batches save. Besides feature maps, it
  /// covers whatever else has a matrix for each image, such as the similarities among its cells.
  bool is_recomputed(const Item& item, const Task& producer) const {
    const bool is_large = item.is_feature_map || item.type.shape.size() > 2;
    return is_large && is_per_micro_batch() && producer.kind == Task::per_group;
  }

  /// Returns an operand as a tensor of this graph, with this pass's rows.
  Tensor fetch(Operand operand) {
    if (!operand) return {};
    const ItemId id = *operand;
    if (tensors_.contains(id)) return tensors_[id];
    const Item& item = items_[id];
    const std::optional<TaskId> producer = item.producer;
    if (producer && is_recomputed(item, tasks_[*producer])) {
      const Section outer = graph_->section();
      run(*producer);
      graph_->enter(outer);
      return tensors_.at(id);
    }
    const Tensor on_rank =
        producer ? graph_->read(saved_variable(id, tasks_[*producer])) : read_input(id);
    if (item.distribution != Distribution::sharded || !is_per_micro_batch())
      return tensors_[id] = on_rank;
    return tensors_[id] = graph_->add(op::MoveRows{op::MoveRows::read}, {on_rank, first_row_},
                                      {with_rows(item.type, rows_.slice.images)})[0];
  }

  /// Reads an input of the logical graph, which is a variable or a constant, with this rank's rows.
  Tensor read_input(ItemId id) {
    const Value& value = state_.step.graph->values()[index_of(id)];
    const TensorType type = type_on_rank(items_[id]);
    if (value.home) return graph_->read({"", type, value.home->region, value.home->offset, {}});
    auto first = value.constant.begin();
    if (items_[id].distribution == Distribution::sharded)
      first += partition_.own().first * (value.type.elements() / partition_.batch.images);
    return graph_->constant(type, {first, first + type.elements()});
  }

  /// Returns the variable in which an earlier phase saves an item, and declares it at its first
  /// use.
  const Variable& saved_variable(ItemId id, const Task& producer) {
    if (!state_.saved.contains(id)) {
      state_.saved[id] = state_.variables.declare_if(
          state_.options.holds_block(producer.section.block), fmt::format("saved.{}", index_of(id)),
          type_on_rank(items_[id]), Region::exchange);
    }
    return state_.saved[id];
  }

  /// Appends a task to the graph.
  NodeOutputs run(TaskId id) {
    const Task& task = tasks_[id];
    graph_->enter(task.section);
    NodeOutputs outputs = task.node != nullptr ? run_node(task) : NodeOutputs{{convert(id)}};
    for (size_t i = 0; i < task.outputs.size(); ++i) {
      if (const Operand output = task.outputs[i]) tensors_[*output] = outputs.tensors[i];
    }
    return outputs;
  }

  Tensor convert(TaskId id) {
    const Task& task = tasks_[id];
    if (task.kind == Task::all_gather) return all_gather_rows(fetch(task.inputs[0]), partition_);
    if (task.kind == Task::slice) return slice_own_rows(fetch(task.inputs[0]), partition_);
    const Tensor partial = graph_->read(state_.partial_sums.at(id));
    if (task.kind == Task::reduce_scatter) return reduce_scatter_rows(partial, partition_);
    return partition_.ranks > 1 ? all_reduce(partial, "sums over the batch") : partial;
  }

  NodeOutputs run_node(const Task& task) {
    std::vector<Tensor> inputs;
    inputs.reserve(task.inputs.size());
    for (const Operand input : task.inputs) inputs.push_back(fetch(input));
    const Op& op = task.node->op;
    if (task.kind == Task::cross_group && partition_.ranks > 1) return run_across_ranks(op, inputs);

    const std::vector<TensorType> types = output_types(task);
    if (const auto* resplit = op.as<Resplit>()) return {{resplit->append(inputs, types.front())}};
    // A batch-norm over the batch's groups sees only the groups among this pass's rows.
    const int64_t groups = rows_.slice.groups;
    if (const auto* norm = op.as<op::BatchNorm>();
        norm != nullptr && task.kind == Task::per_group) {
      op::BatchNorm local = *norm;
      local.groups = groups;
      const double weight = static_cast<double>(groups) / static_cast<double>(norm->groups);
      return {.tensors = graph_->add(local, inputs, types),
              .mean_weight = weight,
              .variance_weight = weight};
    }
    if (const auto* gradient = op.as<op::BatchNormGrad>();
        gradient != nullptr && task.kind == Task::per_group &&
        gradient->mode != op::BatchNormGrad::frozen) {
      op::BatchNormGrad local = *gradient;
      local.norm.groups = groups;
      return {graph_->add(local, inputs, types)};
    }
    return {graph_->add(op, inputs, types)};
  }

  NodeOutputs run_across_ranks(const Op& op, const std::vector<Tensor>& inputs) const {
    if (const auto* norm = op.as<op::BatchNorm>())
      return batch_norm_across_ranks(*norm, inputs, partition_);
    if (const auto* gradient = op.as<op::BatchNormGrad>())
      return {batch_norm_gradient_across_ranks(gradient->norm, inputs, partition_)};
    if (const auto* regroup = op.as<op::Regroup>())
      return {{regroup_across_ranks(inputs[0], *regroup, partition_)}};
    throw std::logic_error(fmt::format("{} cannot run across ranks", name_of(op)));
  }

  /// Returns the types of a node's outputs for this pass's rows.
  std::vector<TensorType> output_types(const Task& task) const {
    std::vector<TensorType> types(task.outputs.size());
    for (size_t i = 0; i < types.size(); ++i) {
      const Operand output = task.outputs[i];
      if (!output) continue;
      const Item& item = items_[*output];
      if (item.distribution != Distribution::sharded) {
        types[i] = item.type;
      } else if (task.node->op.is<op::BatchNorm>() && i == op::BatchNorm::moments) {
        types[i] = with_rows(item.type, rows_.slice.groups);
      } else {
        require(item.type.shape[0] == partition_.batch.images, "{} has not one row for each image",
                to_string(item.type));
        types[i] = with_rows(item.type, rows_.slice.images);
      }
    }
    return types;
  }

  /// Adds a task's outputs to the sums that they are terms of, and saves those that are needed
  /// after this phase.
  void store_outputs(const Task& task, const NodeOutputs& outputs) {
    for (size_t i = 0; i < task.outputs.size(); ++i) {
      const Operand operand = task.outputs[i];
      if (!operand) continue;
      const ItemId id = *operand;
      const Tensor output = outputs.tensors[i];
      if (const auto found = state_.accumulators.find(id); found != state_.accumulators.end()) {
        // Both weights are 1 unless the task is a batch-norm.
        const double weight =
            i == op::BatchNorm::mean ? outputs.mean_weight : outputs.variance_weight;
        for (const PassState::Accumulator& accumulator : found->second) {
          const double factor = accumulator.factor * weight;
          const bool is_unscaled = factor == 1 && items_[id].distribution == Distribution::partial;
          accumulate(accumulator.variable, is_unscaled ? output : output * factor);
        }
      }
      const auto saved = state_.saved.find(id);
      if (saved == state_.saved.end()) continue;
      if (is_per_micro_batch()) {
        graph_->update(op::MoveRows{op::MoveRows::write}, {output, first_row_}, {saved->second});
      } else {
        graph_->emit(saved->second, output);
      }
    }
  }

  /// Without micro-batches, a sum's first term is computed straight into its variable, which then
  /// needs no clearing.
  void accumulate(const Variable& variable, Tensor term) {
    if (term.shape() != variable.type.shape) term = reshape(term, variable.type.shape);
    if (!state_.accumulates && started_sums_.insert(variable.name).second)
      return graph_->emit(variable, term);
    graph_->update(op::Binary{op::Binary::add}, {graph_->read(variable), term}, {variable});
  }

  PassState& state_;
  const BatchPartition& partition_;
  const IdVector<ItemId, Item>& items_;
  const IdVector<TaskId, Task>& tasks_;
  Phase phase_;
  PassRows rows_;
  std::unique_ptr<Graph> graph_ = std::make_unique<Graph>();
  std::map<ItemId, Tensor> tensors_;  // the items that this graph has so far
  Tensor first_row_;
  std::set<std::string> started_sums_;  // the names of the variables that have their first term
};

}  // namespace

std::vector<Pass> make_passes(const LogicalStep& step, const PassOptions& options,
                              Variables& variables) {
  const BatchPartition& partition = options.partition;
  PassState state(step, options, variables);
  std::vector<Pass> passes;  // in reverse order, until the end
  for (Phase phase = state.placement.last_phase; phase.number >= 0; --phase.number) {
    const std::vector<BatchSlice> slices = phase.kind() == Phase::per_micro_batch
                                               ? partition.micro_batches_of(partition.rank)
                                               : std::vector{partition.own()};
    for (size_t i = slices.size(); i-- > 0;) {
      // The last micro-batch shares its graph with no other, because it also starts the reductions
      // and resets `first_row`.
      const bool shares_next_graph = i + 2 < slices.size() &&
                                     slices[i].images == slices[i + 1].images &&
                                     slices[i].groups == slices[i + 1].groups;
      if (shares_next_graph) {
        ++passes.back().repeats;
        continue;
      }
      const PassRows rows{.slice = slices[i], .is_last = i + 1 == slices.size()};
      passes.push_back({.graph = PassBuilder(state, phase, rows).build(), .phase = phase});
    }
  }
  std::ranges::reverse(passes);
  return passes;
}

}  // namespace passl
