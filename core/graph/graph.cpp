#include "core/graph/graph.h"

#include <algorithm>
#include <utility>

#include "core/operations/collective.h"
#include "core/operations/elementwise.h"
#include "core/support/error.h"

namespace passl {

TensorType Tensor::type() const { return *this ? graph->values().at(id).type : TensorType{}; }

Tensor Graph::add_value(Value value) {
  values_.push_back(std::move(value));
  return {this, static_cast<int>(values_.size()) - 1};
}

Tensor Graph::read(const Variable& variable) {
  const auto known = std::ranges::find_if(values_, [&](const Value& value) {
    return value.home && value.home->region == variable.region &&
           value.home->offset == variable.offset && value.type == variable.type;
  });
  if (known != values_.end()) return {this, static_cast<int>(known - values_.begin())};
  return add_value({variable.type, Home{variable.region, variable.offset}});
}

Tensor Graph::constant(const TensorType& type, std::vector<double> values) {
  require(std::ssize(values) == type.elements(), "{} numbers are no {}", values.size(),
          to_string(type));
  return add_value({type, {}, std::move(values)});
}

void Graph::emit(const Variable& variable, Tensor value) {
  require(value.type() == variable.type, "{} is {}, but is given {}", variable.name,
          to_string(variable.type), to_string(value.type()));
  if (values_.at(value.id).home || !values_[value.id].constant.empty()) {
    value = add(op::Cast{}, {value}, {variable.type}).front();
  }
  values_.at(value.id).home = Home{variable.region, variable.offset};
}

void Graph::update(Op op, std::vector<Tensor> inputs, const std::vector<Variable>& targets) {
  Node node{std::move(op), std::move(inputs), {}, section_};
  for (const Variable& target : targets)
    node.outputs.push_back(target.type.present() ? read(target) : Tensor{});
  nodes_.push_back(std::move(node));
}

std::vector<Tensor> Graph::add(Op op, std::vector<Tensor> inputs,
                               const std::vector<TensorType>& outputs) {
  for (const Tensor input : inputs) {
    require(!input || input.graph == this, "{} mixes tensors of two graphs", name_of(op));
  }
  Node node{std::move(op), std::move(inputs), {}, section_};
  for (const TensorType& type : outputs) {
    node.outputs.push_back(type.present() ? add_value({type, {}}) : Tensor{});
  }
  return nodes_.emplace_back(std::move(node)).outputs;
}

Tensor Graph::add_output(size_t node, size_t slot, const TensorType& type) {
  Tensor& output = nodes_.at(node).outputs.at(slot);
  if (!output) output = add_value({type, {}});
  return output;
}

std::vector<Tensor> Graph::add_like(const Node& node, std::vector<Tensor> inputs) {
  Node copy{node.op, std::move(inputs), {}, node.section};
  for (const Tensor output : node.outputs) {
    if (output && !output.graph->values_[output.id].home) {
      copy.outputs.push_back(add_value({output.type(), {}}));
    } else {
      copy.outputs.push_back(read_like(output));
    }
  }
  return nodes_.emplace_back(std::move(copy)).outputs;
}

Tensor Graph::read_like(Tensor foreign) {
  if (!foreign) return {};
  const Value& value = foreign.graph->values_[foreign.id];
  if (!value.home) return constant(value.type, value.constant);
  return read({.name = "",
               .type = value.type,
               .region = value.home->region,
               .offset = value.home->offset,
               .init = {}});
}

void Graph::claim(Tensor value) {
  std::vector<bool> needed(values_.size());
  needed[value.id] = true;
  for (size_t i = nodes_.size(); i-- > 0;) {
    if (std::ranges::none_of(nodes_[i].outputs, [&](Tensor t) { return t && needed[t.id]; }))
      continue;
    nodes_[i].section = section_;
    for (const Tensor input : nodes_[i].inputs) {
      if (input) needed[input.id] = true;
    }
  }
}

std::vector<const Node*> Graph::live_nodes(std::span<const Tensor> wanted) const {
  std::vector<bool> needed(values_.size());
  for (const Tensor tensor : wanted) needed[tensor.id] = true;
  const auto matters = [&](Tensor t) { return t && (needed[t.id] || values_[t.id].home); };
  std::vector<const Node*> live;
  for (size_t i = nodes_.size(); i-- > 0;) {
    if (std::ranges::none_of(nodes_[i].outputs, matters) && !nodes_[i].op.is<op::Collective>()) {
      continue;
    }
    live.push_back(&nodes_[i]);
    for (const Tensor input : nodes_[i].inputs) {
      if (input) needed[input.id] = true;
    }
  }
  std::ranges::reverse(live);
  return live;
}

Operation describe(const Node& node) {
  Operation operation{node.op, {}, {}};
  for (const Tensor input : node.inputs) operation.inputs.push_back(input.type());
  for (const Tensor output : node.outputs) operation.outputs.push_back(output.type());
  return operation;
}

}  // namespace passl
