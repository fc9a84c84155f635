#include "train/parallel/across_ranks.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace passl {
namespace {

using Kind = op::Collective::Kind;

Tensor append(Op op, Tensor input, const TensorType& output) {
  return input.graph->add(std::move(op), {input}, {output}).front();
}

int64_t row_elements(Tensor x) { return x.type().elements() / x.shape().front(); }

std::vector<int64_t> elements_by_rank(Tensor x, const BatchPartition& layout) {
  std::vector<int64_t> counts(layout.ranks);
  for (int rank = 0; rank < layout.ranks; ++rank) {
    counts[rank] = layout.part_of(rank).images * row_elements(x);
  }
  return counts;
}

Tensor take(Tensor x, std::vector<int64_t> rows) {
  const TensorType type = with_rows(x.type(), std::ssize(rows));
  return append(op::GatherRows{std::move(rows)}, x, type);
}

/// The ranks that share this rank's group.
struct Sharers {
  Sharers(op::BatchNorm norm, const BatchPartition& layout) : is_sharer(layout.ranks) {
    const int64_t group = norm.groups > 1 ? layout.group_of(layout.rank) : 0;
    const Groups holders{layout.ranks, norm.groups};
    for (auto rank = static_cast<int>(holders.begin(group)); rank < holders.begin(group + 1);
         ++rank) {
      is_sharer[rank] = 1;
      images += weights.emplace_back(layout.part_of(rank).images);
    }
    for (double& weight : weights) weight /= images;
  }

  /// Returns op::MergeGroups of each one's [1, 2, channels].
  std::vector<Tensor> merge(Tensor pair, bool are_moments, const std::string& purpose) const {
    std::vector<int64_t> counts = is_sharer;
    for (int64_t& count : counts) count *= pair.type().elements();
    const TensorType pairs = with_rows(pair.type(), std::ssize(weights));
    const Tensor all = weights.size() == counts.size()
                           ? append(op::Collective{Kind::all_gather, purpose, counts}, pair, pairs)
                           : append(op::Collective{Kind::all_to_all, purpose, counts, counts},
                                    take(pair, std::vector<int64_t>(weights.size(), 0)), pairs);
    const TensorType vector{pair.dtype(), {pair.type().columns()}};
    return pair.graph->add(op::MergeGroups{weights, are_moments}, {all},
                           {pair.type(), vector, vector});
  }

  std::vector<int64_t> is_sharer;  // by rank: 1 or 0
  std::vector<double> weights;     // by sharer: its part of the group's images
  double images = 0;
};

}  // namespace

TensorType with_rows(TensorType type, int64_t images) {
  type.shape.front() = images;
  return type;
}

Tensor gather_rows(Tensor rows, const BatchPartition& layout) {
  if (layout.ranks == 1) return rows;
  return append(op::Collective{Kind::all_gather, "embeddings", elements_by_rank(rows, layout)},
                rows, with_rows(rows.type(), layout.batch.images));
}

Tensor slice_rows(Tensor whole, const BatchPartition& layout) {
  if (layout.ranks == 1) return whole;
  std::vector<int64_t> rows(layout.own().images);
  std::iota(rows.begin(), rows.end(), layout.own().first);
  return take(whole, std::move(rows));
}

Tensor scatter_sum(Tensor term, const BatchPartition& layout) {
  if (layout.ranks == 1) return term;
  return append(
      op::Collective{Kind::reduce_scatter, "embeddings' gradients", elements_by_rank(term, layout)},
      term, with_rows(term.type(), layout.own().images));
}

Tensor all_reduce(Tensor term, const BatchPartition& layout, const std::string& purpose) {
  if (layout.ranks == 1) return term;
  return append(op::Collective{Kind::all_reduce, purpose, {term.type().elements()}}, term,
                term.type());
}

Tensor regroup_across(Tensor rows, op::Regroup how, const BatchPartition& layout) {
  if (layout.ranks == 1) return append(how, rows, rows.type());
  const Groups groups{layout.batch.images, how.groups};
  std::vector<int64_t> destination(groups.images);  // by place in the whole batch
  for (int64_t image = 0; image < groups.images; ++image) {
    const int64_t place = groups.regrouped(image);
    destination[how.inverse ? place : image] = how.inverse ? image : place;
  }

  const BatchSlice own = layout.own();
  op::Collective exchange{Kind::all_to_all, "regrouped rows", std::vector<int64_t>(layout.ranks),
                          std::vector<int64_t>(layout.ranks)};
  std::vector<int64_t> leaving;
  std::vector<int64_t> arriving(own.images);
  int64_t arrived = 0;
  for (int rank = 0; rank < layout.ranks; ++rank) {
    const BatchSlice other = layout.part_of(rank);
    for (int64_t row = own.first; row < own.end(); ++row) {
      if (destination[row] < other.first || destination[row] >= other.end()) continue;
      leaving.push_back(row - own.first);
      exchange.counts[rank] += row_elements(rows);
    }
    for (int64_t row = other.first; row < other.end(); ++row) {
      if (destination[row] < own.first || destination[row] >= own.end()) continue;
      arriving[destination[row] - own.first] = arrived++;
      exchange.received[rank] += row_elements(rows);
    }
  }
  return take(append(exchange, take(rows, leaving), rows.type()), arriving);
}

NormOutputs norm_across(op::BatchNorm norm, const std::vector<Tensor>& inputs,
                        const BatchPartition& layout) {
  using Slot = op::BatchNorm;
  const Tensor x = inputs[Slot::x];
  const TensorType vector = inputs[Slot::scale].type();
  const TensorType pair{vector.dtype, {1, 2, vector.columns()}};
  const Tensor own =
      x.graph->add(op::BatchNorm{}, {x, inputs[Slot::scale], inputs[Slot::shift], {}},
                   {{}, pair, vector, vector})[Slot::moments];
  const Sharers sharers(norm, layout);
  const std::vector<Tensor> merged = sharers.merge(own, true, "batch-norm statistics");

  std::vector<Tensor> operands = inputs;
  operands.insert(operands.end(), {merged[1], merged[2]});
  const Tensor y = x.graph->add(op::FrozenNorm{norm.relu}, operands, {x.type()}).front();
  const double values = sharers.images * static_cast<double>(Extents(x.type()).pixels());
  const double share = 1 / static_cast<double>(std::ssize(sharers.weights) * norm.groups);
  return {{y, merged[0], merged[1], merged[2]}, share, share * values / (values - 1)};
}

std::vector<Tensor> norm_gradient_across(op::BatchNorm norm, std::vector<Tensor> inputs,
                                         const BatchPartition& layout) {
  using Slot = op::BatchNormGrad;
  const Tensor x = inputs[Slot::x];
  const TensorType vector = inputs[Slot::scale].type();
  op::BatchNormGrad stage{{1, norm.relu}, Slot::measure};
  std::vector<Tensor> outputs = x.graph->add(
      stage, inputs, {inputs[Slot::moments].type(), vector, vector, inputs[Slot::y].type()});

  stage.stage = Slot::apply;
  if (const Tensor dz = outputs[Slot::dresidual]) {
    stage.norm.relu = false;
    inputs[Slot::dy] = dz;
    inputs[Slot::y] = inputs[Slot::more_dy] = {};
  }
  inputs.push_back(Sharers(norm, layout).merge(outputs[0], false, "batch-norm gradients").front());
  outputs[Slot::dx] = x.graph->add(stage, inputs, {x.type(), {}, {}, {}}).front();
  return outputs;
}

}  // namespace passl
