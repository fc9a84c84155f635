#include "train/plan/placement.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/support/error.h"

namespace passl {
namespace {

using Spreads = std::vector<Item::Spread>;

class Placer {
 public:
  Placer(const Work& work, const BatchPartition& layout) : work_(work), layout_(layout) {
    for (const Value& value : work.graph->values()) result_.items.push_back({value.type});
    for (const Tensor source : work.by_image) result_.items[source.id].spread = Item::rows;
    item_of_.resize(result_.items.size());
    std::iota(item_of_.begin(), item_of_.end(), 0);
  }

  Placement run() {
    std::vector<Tensor> wanted;
    for (const auto* results : {&work_.sums, &work_.gathered, &work_.kept}) {
      for (const Work::Result& result : *results) wanted.push_back(result.value);
    }
    for (const Node* node : work_.graph->live_nodes(wanted)) add(*node);

    section_ = {.is_backward = true};
    for (size_t i = 0; i < work_.sums.size(); ++i) {
      const int id = item_of_[work_.sums[i].value.id];
      require(spread(id) != Item::rows && result_.items[terms(id).front().item].task >= 0,
              "{} is no sum over the batch", work_.sums[i].variable.name);
      for (const Item::Term& term : terms(id)) {
        result_.deposits.push_back({term, static_cast<int>(i), -1});
      }
    }
    for (const Work::Result& result : work_.gathered) {
      result_.gathered.push_back(convert(item_of_[result.value.id], Task::gather, Item::whole));
    }
    return std::move(result_);
  }

 private:
  Item::Spread spread(int id) const { return id < 0 ? Item::whole : result_.items[id].spread; }

  std::vector<Item::Term> terms(int id) const {
    const Item& item = result_.items[id];
    return item.terms.empty() ? std::vector<Item::Term>{{id, 1}} : item.terms;
  }

  /// Adds a task that makes a copy of an item, spread another way.
  int convert(int id, Task::Kind kind, Item::Spread to) {
    const auto task = static_cast<int>(result_.tasks.size());
    const auto copy = static_cast<int>(result_.items.size());
    std::vector<int> inputs{id};
    if (spread(id) == Item::sum) {
      inputs.clear();
      for (const Item::Term& term : terms(id)) {
        inputs.push_back(term.item);
        result_.deposits.push_back({term, -1, task});
      }
    }
    result_.items.push_back({result_.items[id].type, to, task});
    result_.tasks.push_back({kind, nullptr, inputs, {copy}, 0, section_});
    return copy;
  }

  int as_whole(int id) {
    if (spread(id) == Item::whole) return id;
    if (!wholes_.contains(id)) {
      wholes_[id] = convert(id, spread(id) == Item::rows ? Task::gather : Task::total, Item::whole);
    }
    return wholes_[id];
  }

  /// A gradient is spread like the value that it belongs to.
  bool belongs_to_rows(Tensor output) const {
    const int primal = work_.graph->values()[output.id].gradient_of;
    return primal >= 0 && spread(item_of_[primal]) == Item::rows;
  }

  void add(const Node& node) {
    section_ = node.section;
    std::vector<int> inputs;
    inputs.reserve(node.inputs.size());
    for (const Tensor input : node.inputs) inputs.push_back(input ? item_of_[input.id] : -1);
    if (!add_linear(node, inputs)) add_task(node, std::move(inputs));
    for (const Tensor output : node.outputs) {
      if (!output || spread(output.id) == Item::rows || !belongs_to_rows(output)) continue;
      const bool is_sum = spread(output.id) == Item::sum;
      item_of_[output.id] = convert(output.id, is_sum ? Task::scatter : Task::slice, Item::rows);
    }
  }

  /// A multiple of a sum, or the sum of two, is only a new list of terms.
  bool add_linear(const Node& node, const std::vector<int>& inputs) {
    const auto is_like_output = [&](int id) {
      return spread(id) == Item::sum && result_.items[id].type == node.outputs[0].type();
    };
    if (!std::ranges::all_of(inputs, is_like_output)) return false;
    std::vector<double> factors;
    const auto* unary = std::get_if<op::Unary>(&node.op);
    const auto* binary = std::get_if<op::Binary>(&node.op);
    if (unary != nullptr && unary->function == op::Unary::affine && unary->b == 0) {
      factors = {unary->a};
    } else if (binary != nullptr && binary->function != op::Binary::multiply) {
      factors = {1, binary->function == op::Binary::add ? 1.0 : -1.0};
    } else {
      return false;
    }
    Item& output = result_.items[node.outputs[0].id];
    output.spread = Item::sum;
    for (size_t i = 0; i < inputs.size(); ++i) {
      for (const Item::Term& term : terms(inputs[i])) {
        output.terms.push_back({term.item, term.factor * factors[i]});
      }
    }
    return true;
  }

  void add_task(const Node& node, std::vector<int> inputs) {
    for (int& id : inputs) {
      if (spread(id) == Item::sum) id = as_whole(id);
    }
    const bool sees_rows =
        std::ranges::any_of(inputs, [&](int id) { return spread(id) == Item::rows; });
    const bool makes_rows =
        std::holds_alternative<op::Broadcast>(node.op) && belongs_to_rows(node.outputs[0]);
    Task task{Task::by_rows, &node, std::move(inputs), {}, 0, section_};
    Spreads spreads;
    if (sees_rows || makes_rows) {
      spreads = std::visit([&](const auto& op) { return rule(op, task); }, node.op);
    }
    if (spreads.empty()) {
      task.kind = Task::replicated;
      for (int& id : task.inputs) id = as_whole(id);
      spreads.assign(node.outputs.size(), Item::whole);
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const int id = task.outputs.emplace_back(node.outputs[i].id);
      if (id < 0) continue;
      result_.items[id].spread = spreads[i];
      result_.items[id].task = static_cast<int>(result_.tasks.size());
    }
    result_.tasks.push_back(std::move(task));
  }

  // Each rule gives the spreads of a node's outputs, and may change the task's kind and inputs. If
  // it gives none, the node runs on the whole batch's rows on every rank.

  template <class Op>
  Spreads rule(const Op& /*op*/, Task& task) {
    Spreads spreads(task.node->outputs.size(), Item::rows);
    return spreads;
  }

  Spreads rule(const op::ConvWeightGrad& /*op*/, Task& /*task*/) { return {Item::sum}; }

  Spreads rule(const op::Regroup& /*op*/, Task& task) {
    task.kind = Task::coupled;
    return {Item::rows};
  }

  Spreads rule(const op::Binary& /*op*/, Task& task) {
    for (int& id : task.inputs) {
      if (spread(id) == Item::whole && result_.items[id].type.rows() > 1) {
        id = convert(id, Task::slice, Item::rows);
      }
    }
    return {Item::rows};
  }

  Spreads rule(const op::Reduce& op, Task& task) {
    const Node& node = *task.node;
    if (node.outputs[0].type().rows() == node.inputs[0].type().rows()) return {Item::rows};
    const bool adds = op.function == op::Reduce::sum || op.function == op::Reduce::sum_of_squares;
    return adds ? Spreads{Item::sum} : Spreads{};
  }

  Spreads rule(const op::MatMul& op, Task& task) {
    if (op.batched) return {Item::rows};
    if (spread(task.inputs[0]) != Item::rows) return {};
    if (!op.transpose_a) {
      task.inputs[1] = as_whole(task.inputs[1]);
      return {Item::rows};
    }
    return spread(task.inputs[1]) == Item::rows && !op.transpose_b ? Spreads{Item::sum} : Spreads{};
  }

  void place_norm(const op::BatchNorm& norm, Task& task) const {
    require(norm.groups == 1 || norm.groups == layout_.batch.count,
            "batch-norm is over the batch's groups or over all of it");
    if (norm.groups != layout_.batch.count || layout_.groups_span_ranks())
      task.kind = Task::coupled;
  }

  Spreads rule(const op::BatchNorm& op, Task& task) {
    place_norm(op, task);
    return {Item::rows, task.kind == Task::coupled ? Item::whole : Item::rows, Item::sum,
            Item::sum};
  }

  Spreads rule(const op::BatchNormGrad& op, Task& task) {
    place_norm(op.norm, task);
    return {Item::rows, Item::sum, Item::sum, Item::rows};
  }

  const Work& work_;
  const BatchPartition& layout_;
  Placement result_;
  Section section_;            // of the node at hand
  std::vector<int> item_of_;   // by value: the item that stands for it
  std::map<int, int> wholes_;  // by item: its whole copy
};

}  // namespace

Placement place(const Work& work, const BatchPartition& layout) {
  Placement placement = Placer(work, layout).run();
  if (layout.accumulates()) assign_phases(placement);
  return placement;
}

// Work on images goes as late as it can, so that a backbone's forward pass joins its backward pass
// where nothing needs it sooner. The rest then goes as early as it can, so that a block of logits
// is used up in the phase that makes it.
void assign_phases(Placement& placement) {
  std::vector<Task>& tasks = placement.tasks;
  const auto maker = [&](int id) { return id < 0 ? -1 : placement.items[id].task; };
  const auto misfit = [](const Task& task, int phase) {
    return (phase % 2 == 1) != (task.kind == Task::by_rows) ? 1 : 0;
  };
  const auto earliest = [&](const Task& task) {
    int phase = 0;
    for (const int id : task.inputs) {
      if (maker(id) >= 0) phase = std::max(phase, tasks[maker(id)].phase);
    }
    return phase + misfit(task, phase);
  };
  const auto is_image = [&](int id) {
    return id >= 0 && placement.items[id].type.shape.size() == 4;
  };

  for (Task& task : tasks) task.phase = earliest(task);
  placement.phases = std::ranges::max(tasks, {}, &Task::phase).phase + 1;

  std::vector<int> latest(tasks.size(), placement.phases - 1);
  for (size_t i = tasks.size(); i-- > 0;) {
    latest[i] -= misfit(tasks[i], latest[i]);
    for (const int id : tasks[i].inputs) {
      if (maker(id) >= 0) latest[maker(id)] = std::min(latest[maker(id)], latest[i]);
    }
  }
  for (size_t i = 0; i < tasks.size(); ++i) {
    const bool on_images = std::ranges::any_of(tasks[i].inputs, is_image) ||
                           std::ranges::any_of(tasks[i].outputs, is_image);
    tasks[i].phase = on_images ? latest[i] : earliest(tasks[i]);
  }
}

}  // namespace passl
