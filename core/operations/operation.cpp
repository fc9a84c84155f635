#include "core/operations/operation.h"

#include <array>
#include <numeric>

#include "core/support/error.h"

namespace passl {

std::string_view name_of(const Op& op) {
  constexpr std::array kNames{
      "Standardize",     "Conv",          "ConvInputGrad", "ConvWeightGrad", "BatchNorm",
      "BatchNormGrad",   "FrozenNorm",    "MaxPool",       "MaxPoolGrad",    "AveragePool",
      "AveragePoolGrad", "Cast",          "Unary",         "Binary",         "Reduce",
      "Broadcast",       "MatMul",        "Regroup",       "SgdUpdate",      "MovingAverage",
      "Enqueue",         "MergeGroups",   "GatherRows",    "MoveRows",       "Mask",
      "SegmentProducts", "SegmentUpdate", "ColorAugment",  "Collective"};
  static_assert(kNames.size() == std::variant_size_v<Op>);
  return kNames.at(op.index());
}

std::string to_string(const op::Collective& collective) {
  constexpr std::array kKinds{"all-reduce", "all-gather", "reduce-scatter", "all-to-all", "wait"};
  return fmt::format("the {} of {}", kKinds.at(collective.kind), collective.purpose);
}

int64_t elements_sent(const op::Collective& collective, int rank, int ranks) {
  const std::vector<int64_t>& counts = collective.counts;
  const int64_t total = std::accumulate(counts.begin(), counts.end(), int64_t{0});
  if (collective.kind == op::Collective::all_to_all) return total - counts[rank];
  return (collective.kind == op::Collective::all_reduce ? 2 : 1) * total * (ranks - 1) / ranks;
}

std::vector<size_t> overwritable_inputs(const Op& op, size_t output) {
  if (std::holds_alternative<op::BatchNormGrad>(op)) {
    if (output == op::BatchNormGrad::dx) return {op::BatchNormGrad::x};
    if (output == op::BatchNormGrad::dresidual) return {op::BatchNormGrad::dy};
    return {};
  }
  if (output != 0) return {};
  if (std::holds_alternative<op::Binary>(op)) return {0, 1};
  if (std::holds_alternative<op::Unary>(op) || std::holds_alternative<op::BatchNorm>(op) ||
      std::holds_alternative<op::FrozenNorm>(op) || std::holds_alternative<op::Mask>(op) ||
      std::holds_alternative<op::ColorAugment>(op)) {
    return {0};
  }
  return {};
}

Products::Products(const op::MatMul& op, const Operation& operation)
    : count(op.batched ? operation.outputs[0].shape[0] : 1),
      rows(operation.outputs[0].rows() / count),
      columns(operation.outputs[0].columns()),
      depth(operation.inputs[0].elements() / count / rows) {}

Extents::Extents(const TensorType& type) {
  const Shape& shape = type.shape;
  require(shape.size() == 2 || shape.size() == 4,
          "a tensor of rank {} is neither images nor a matrix", shape.size());
  count = shape.front();
  height = shape.size() == 4 ? shape[1] : 1;
  width = shape.size() == 4 ? shape[2] : 1;
  channels = shape.back();
}

}  // namespace passl
