#include "train/plan/passes.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/ops.h"
#include "core/support/error.h"
#include "train/parallel/across_ranks.h"

namespace passl {
namespace {

/// What all of a step's graphs share.
struct Ledger {
  struct Deposit {
    Variable variable;
    double factor;
  };

  Ledger(const Work& given, const std::vector<Bucket>& all_buckets,
         const BatchPartition& parallel_config, Variables& declared)
      : work(given),
        buckets(all_buckets),
        layout(parallel_config),
        variables(declared),
        placement(place(work, layout)),
        master(work.sums.front().variable.type.dtype),
        cursor(variables.declare("cursor", {master, {}}, Region::exchange)),
        filled_by(buckets.size(), {-1, -1}) {
    for (const Placement::Deposit& deposit : placement.deposits) add(deposit);
    for (size_t i = 0; i < work.gathered.size(); ++i) {
      carried[placement.gathered[i]] = work.gathered[i].variable;
    }
    for (const Work::Result& result : work.kept) carried[result.value.id] = result.variable;
  }

  void add(const Placement::Deposit& deposit) {
    const Item& item = placement.items[deposit.term.item];
    if (deposit.task >= 0) {
      totals[deposit.task] =
          variables.declare(fmt::format("total.{}", deposit.task), item.type, Region::exchange);
    }
    const Variable& variable =
        deposit.task >= 0 ? totals[deposit.task] : work.sums[deposit.result].variable;
    // What every rank has all of must count once.
    const bool counts = item.spread == Item::sum || layout.rank == 0;
    deposits[deposit.term.item].push_back({variable, counts ? deposit.term.factor : 0});
    for (size_t i = 0; i < buckets.size(); ++i) {
      if (!buckets[i].holds(variable)) continue;
      filled_by[i] = std::max(filled_by[i], {placement.tasks[item.task].phase, item.task});
    }
  }

  const Work& work;
  const std::vector<Bucket>& buckets;
  const BatchPartition& layout;
  Variables& variables;
  Placement placement;
  DType master;
  Variable cursor;  // the first row of the micro-batch at hand, among the rank's

  std::map<int, std::vector<Deposit>> deposits;  // by item
  std::map<int, Variable> totals;                // by task
  std::vector<std::pair<int, int>> filled_by;    // by bucket: the phase and task of its last term
  /// By item: where it waits for a later phase. Phases are built last first, so that each knows
  /// what the later ones ask of it.
  std::map<int, Variable> carried;
};

/// Builds the graph of one phase, for one size of micro-batch.
class PassBuilder {
 public:
  PassBuilder(Ledger& ledger, int phase, BatchSlice part, bool is_last)
      : ledger_(ledger),
        layout_(ledger.layout),
        items_(ledger.placement.items),
        tasks_(ledger.placement.tasks),
        phase_(phase),
        part_(part),
        is_last_(is_last) {}

  std::unique_ptr<Graph> build() {
    graph_->enter({Section::kEverywhere});
    if (layout_.accumulates() && phase_ == 0) clear_sums();
    // A copy, since a pipeline's next forward pass may come before this one's backward pass.
    if (loops())
      cursor_ = graph_->add(op::Cast{}, {graph_->read(ledger_.cursor)}, {ledger_.cursor.type})[0];
    bool has_started = false;
    for (int index = 0; index < std::ssize(tasks_); ++index) {
      if (tasks_[index].phase != phase_) continue;
      hand_on(tasks_[index], run(index));
      if (!is_last_ || layout_.ranks == 1 || !ledger_.work.starts_buckets) continue;
      for (size_t i = 0; i < ledger_.buckets.size(); ++i) {
        if (ledger_.filled_by[i] != std::pair(phase_, index)) continue;
        ledger_.buckets[i].start(*graph_, layout_.rank);
        has_started = true;
      }
    }
    if (has_started) graph_->update(op::Collective{op::Collective::wait}, {}, {});
    if (loops()) {
      const auto images = static_cast<double>(part_.images);
      const op::Unary move{op::Unary::affine, is_last_ ? 0.0 : 1.0, is_last_ ? 0 : images};
      graph_->enter({Section::kEverywhere});
      graph_->update(move, {graph_->read(ledger_.cursor)}, {ledger_.cursor});
    }
    return std::move(graph_);
  }

 private:
  bool loops() const { return phase_ % 2 == 1; }

  void clear_sums() {
    const Tensor zero = graph_->constant({ledger_.master, {}}, {0});
    for (const Bucket& bucket : ledger_.buckets) {
      graph_->update(op::Broadcast{}, {zero}, {bucket.stretch});
    }
    for (const auto& [task, total] : ledger_.totals)
      graph_->update(op::Broadcast{}, {zero}, {total});
  }

  /// An item's type as a rank holds it.
  TensorType held_type(const Item& item) const {
    return item.spread == Item::rows ? with_rows(item.type, layout_.own().images) : item.type;
  }

  Tensor fetch(int id) {
    if (id < 0) return {};
    if (known_.contains(id)) return known_[id];
    const Item& item = items_[id];
    // Images are made again instead of being kept: that is the memory which micro-batches save.
    if (loops() && item.task >= 0 && tasks_[item.task].kind == Task::by_rows &&
        item.type.shape.size() > 2) {
      const Section outer = graph_->section();
      run(item.task);
      graph_->enter(outer);
      return known_.at(id);
    }
    const Tensor held = item.task < 0 ? source(id) : graph_->read(carrier(id));
    if (item.spread != Item::rows || !loops()) return known_[id] = held;
    return known_[id] = graph_->add(op::MoveRows{op::MoveRows::read}, {held, cursor_},
                                    {with_rows(item.type, part_.images)})[0];
  }

  Tensor source(int id) {
    const Value& value = ledger_.work.graph->values()[id];
    const TensorType type = held_type(items_[id]);
    if (value.home) return graph_->read({"", type, value.home->region, value.home->offset, {}});
    auto first = value.constant.begin();
    if (items_[id].spread == Item::rows) {
      first += layout_.own().first * (value.type.elements() / layout_.batch.images);
    }
    return graph_->constant(type, {first, first + type.elements()});
  }

  const Variable& carrier(int id) {
    if (!ledger_.carried.contains(id)) {
      ledger_.carried[id] = ledger_.variables.declare_if(
          ledger_.work.is_own(tasks_[items_[id].task].section.block), fmt::format("carried.{}", id),
          held_type(items_[id]), Region::exchange);
    }
    return ledger_.carried[id];
  }

  NormOutputs run(int index) {
    const Task& task = tasks_[index];
    graph_->enter(task.section);
    const NormOutputs made = task.node != nullptr ? run_node(task) : NormOutputs{{convert(index)}};
    for (size_t i = 0; i < task.outputs.size(); ++i) {
      if (task.outputs[i] >= 0) known_[task.outputs[i]] = made.tensors[i];
    }
    return made;
  }

  Tensor convert(int index) {
    const Task& task = tasks_[index];
    if (task.kind == Task::gather) return gather_rows(fetch(task.inputs[0]), layout_);
    if (task.kind == Task::slice) return slice_rows(fetch(task.inputs[0]), layout_);
    const Tensor term = graph_->read(ledger_.totals.at(index));
    if (task.kind == Task::scatter) return scatter_sum(term, layout_);
    return all_reduce(term, layout_, "sums over the batch");
  }

  NormOutputs run_node(const Task& task) {
    std::vector<Tensor> inputs;
    inputs.reserve(task.inputs.size());
    for (const int id : task.inputs) inputs.push_back(fetch(id));
    Op op = task.node->op;
    auto* gradient = std::get_if<op::BatchNormGrad>(&op);
    auto* norm = gradient != nullptr ? &gradient->norm : std::get_if<op::BatchNorm>(&op);
    if (task.kind == Task::coupled && layout_.ranks > 1) {
      if (gradient != nullptr) return {norm_gradient_across(*norm, inputs, layout_)};
      if (norm != nullptr) return norm_across(*norm, inputs, layout_);
      return {{regroup_across(inputs[0], std::get<op::Regroup>(op), layout_)}};
    }

    std::vector<TensorType> types(task.outputs.size());
    for (size_t i = 0; i < types.size(); ++i) {
      if (task.outputs[i] < 0) continue;
      const Item& item = items_[task.outputs[i]];
      const bool by_group = norm != nullptr && gradient == nullptr && i == op::BatchNorm::moments;
      require(item.spread != Item::rows || by_group || item.type.shape[0] == layout_.batch.images,
              "{} has not one row for each image", to_string(item.type));
      types[i] = item.spread == Item::rows
                     ? with_rows(item.type, by_group ? part_.groups : part_.images)
                     : item.type;
    }
    double share = 1;
    if (norm != nullptr && task.kind == Task::by_rows) {
      share = static_cast<double>(part_.groups) / static_cast<double>(norm->groups);
      norm->groups = part_.groups;
    }
    return {graph_->add(op, inputs, types), share, share};
  }

  /// Adds a task's outputs to the sums that they are terms of, and keeps those that a later phase
  /// needs.
  void hand_on(const Task& task, const NormOutputs& made) {
    const bool is_norm =
        task.node != nullptr && std::holds_alternative<op::BatchNorm>(task.node->op);
    for (size_t i = 0; i < task.outputs.size(); ++i) {
      const int id = task.outputs[i];
      const Tensor output = made.tensors[i];
      if (const auto found = ledger_.deposits.find(id); found != ledger_.deposits.end()) {
        const double share = i == op::BatchNorm::mean ? made.mean_share : made.variance_share;
        for (const Ledger::Deposit& deposit : found->second) {
          const double factor = deposit.factor * (is_norm ? share : 1);
          const bool as_it_is = factor == 1 && items_[id].spread == Item::sum;
          add_to(deposit.variable, as_it_is ? output : output * factor);
        }
      }
      const auto kept = ledger_.carried.find(id);
      if (kept == ledger_.carried.end()) continue;
      if (loops()) {
        graph_->update(op::MoveRows{op::MoveRows::write}, {output, cursor_}, {kept->second});
      } else {
        graph_->emit(kept->second, output);
      }
    }
  }

  /// In a single pass, a sum's first term is computed straight into its variable.
  void add_to(const Variable& variable, Tensor term) {
    if (!layout_.accumulates() && begun_.insert(variable.name).second) {
      return graph_->emit(variable, term);
    }
    graph_->update(op::Binary{op::Binary::add}, {graph_->read(variable), term}, {variable});
  }

  Ledger& ledger_;
  const BatchPartition& layout_;
  const std::vector<Item>& items_;
  const std::vector<Task>& tasks_;
  int phase_;
  BatchSlice part_;
  bool is_last_;  // of the phase's micro-batches
  std::unique_ptr<Graph> graph_ = std::make_unique<Graph>();
  std::map<int, Tensor> known_;  // by item
  Tensor cursor_;
  std::set<std::string> begun_;
};

}  // namespace

std::vector<Pass> make_passes(const Work& work, const std::vector<Bucket>& buckets,
                              const BatchPartition& layout, Variables& variables) {
  Ledger ledger(work, buckets, layout, variables);
  std::vector<Pass> passes;
  for (int phase = ledger.placement.phases; phase-- > 0;) {
    const std::vector<BatchSlice> parts =
        phase % 2 == 1 ? layout.micro_batches_of(layout.rank) : std::vector{layout.own()};
    for (size_t i = parts.size(); i-- > 0;) {
      const bool repeats = i + 2 < parts.size() && parts[i].images == parts[i + 1].images &&
                           parts[i].groups == parts[i + 1].groups;
      if (repeats) {
        ++passes.back().repeats;
      } else {
        passes.push_back(
            {PassBuilder(ledger, phase, parts[i], i + 1 == parts.size()).build(), 1, phase});
      }
    }
  }
  std::ranges::reverse(passes);
  return passes;
}

}  // namespace passl
