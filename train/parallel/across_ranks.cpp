#include "train/parallel/across_ranks.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/graph/extents.h"
#include "core/operations/collective.h"
#include "core/support/even_split.h"

namespace passl {
namespace {

using Kind = op::Collective::Kind;

Tensor append(Op op, Tensor input, const TensorType& output) {
  return input.graph->add(std::move(op), {input}, {output}).front();
}

int64_t row_elements(Tensor x) { return x.type().elements() / x.shape().front(); }

std::vector<int64_t> elements_by_rank(Tensor x, const BatchPartition& partition) {
  std::vector<int64_t> counts(partition.ranks);
  for (int rank = 0; rank < partition.ranks; ++rank) {
    counts[rank] = partition.part_of(rank).images * row_elements(x);
  }
  return counts;
}

Tensor select_rows(Tensor x, std::vector<int64_t> rows) {
  const TensorType type = with_rows(x.type(), std::ssize(rows));
  return append(op::GatherRows{std::move(rows)}, x, type);
}

/// The ranks that hold pieces of the same batch-norm group as this rank.
struct GroupRanks {
  GroupRanks(op::BatchNorm norm, const BatchPartition& partition) : is_member(partition.ranks) {
    const int64_t group = norm.groups > 1 ? partition.group_of(partition.rank) : 0;
    const EvenSplit holders{partition.ranks, norm.groups};
    for (auto rank = static_cast<int>(holders.begin(group)); rank < holders.begin(group + 1);
         ++rank) {
      is_member[rank] = 1;
      images += weights.emplace_back(partition.part_of(rank).images);
    }
    for (double& weight : weights) weight /= images;
  }

  /// Exchanges each member's `pair` [1, 2, C], and returns the outputs of op::MergeGroups. If the
  /// members are only some of the ranks, an all-to-all stands in for an all-gather among them.
  std::vector<Tensor> merge(Tensor pair, bool are_moments, const std::string& purpose) const {
    std::vector<int64_t> counts = is_member;
    for (int64_t& count : counts) count *= pair.type().elements();
    const TensorType pairs = with_rows(pair.type(), std::ssize(weights));
    const Tensor all =
        weights.size() == counts.size()
            ? append(op::Collective{.kind = Kind::all_gather, .purpose = purpose, .counts = counts},
                     pair, pairs)
            : append(op::Collective{.kind = Kind::all_to_all,
                                    .purpose = purpose,
                                    .counts = counts,
                                    .received = counts},
                     select_rows(pair, std::vector<int64_t>(weights.size(), 0)), pairs);
    const TensorType vector{pair.dtype(), {pair.type().columns()}};
    return pair.graph->add(op::MergeGroups{weights, are_moments}, {all},
                           {pair.type(), vector, vector});
  }

  std::vector<int64_t> is_member;  // 1 or 0 for each rank
  std::vector<double> weights;     // each member's fraction of the group's images
  double images = 0;               // in the whole group
};

}  // namespace

TensorType with_rows(TensorType type, int64_t images) {
  type.shape.front() = images;
  return type;
}

Tensor all_gather_rows(Tensor rows, const BatchPartition& partition) {
  if (partition.ranks == 1) return rows;
  return append(op::Collective{Kind::all_gather, "embeddings", elements_by_rank(rows, partition)},
                rows, with_rows(rows.type(), partition.batch.images));
}

Tensor slice_own_rows(Tensor replicated, const BatchPartition& partition) {
  if (partition.ranks == 1) return replicated;
  std::vector<int64_t> rows(partition.own().images);
  std::iota(rows.begin(), rows.end(), partition.own().first);
  return select_rows(replicated, std::move(rows));
}

Tensor reduce_scatter_rows(Tensor partial, const BatchPartition& partition) {
  if (partition.ranks == 1) return partial;
  return append(op::Collective{Kind::reduce_scatter, "embeddings' gradients",
                               elements_by_rank(partial, partition)},
                partial, with_rows(partial.type(), partition.own().images));
}

Tensor all_reduce(Tensor partial, const std::string& purpose) {
  return append(op::Collective{Kind::all_reduce, purpose, {partial.type().elements()}}, partial,
                partial.type());
}

Tensor regroup_across_ranks(Tensor rows, op::Regroup regroup, const BatchPartition& partition) {
  const Groups groups{partition.batch.images, regroup.groups};
  std::vector<int64_t> destination(groups.images);  // the new position of each global row
  for (int64_t image = 0; image < groups.images; ++image) {
    const int64_t place = groups.regrouped(image);
    destination[regroup.inverse ? place : image] = regroup.inverse ? image : place;
  }

  const BatchSlice own = partition.own();
  op::Collective exchange{.kind = Kind::all_to_all,
                          .purpose = "regrouped rows",
                          .counts = std::vector<int64_t>(partition.ranks),
                          .received = std::vector<int64_t>(partition.ranks)};
  std::vector<int64_t> leaving;  // this rank's rows, in the order in which they are sent
  std::vector<int64_t> arriving(own.images);  // where each new row lies among those received
  const int64_t each = row_elements(rows);
  int64_t arrived = 0;
  for (int rank = 0; rank < partition.ranks; ++rank) {
    const BatchSlice other = partition.part_of(rank);
    for (int64_t row = own.first; row < own.end(); ++row) {
      if (destination[row] < other.first || destination[row] >= other.end()) continue;
      leaving.push_back(row - own.first);
      exchange.counts[rank] += each;
    }
    for (int64_t row = other.first; row < other.end(); ++row) {
      if (destination[row] < own.first || destination[row] >= own.end()) continue;
      arriving[destination[row] - own.first] = arrived++;
      exchange.received[rank] += each;
    }
  }
  return select_rows(append(exchange, select_rows(rows, leaving), rows.type()), arriving);
}

// Each rank measures its own piece, the group's ranks merge their moments, and each normalises with
// the merged ones.
NodeOutputs batch_norm_across_ranks(op::BatchNorm norm, const std::vector<Tensor>& inputs,
                                    const BatchPartition& partition) {
  using Slot = op::BatchNorm;
  const Tensor x = inputs[Slot::x];
  const TensorType vector = inputs[Slot::scale].type();
  const TensorType pair{vector.dtype, {1, 2, vector.columns()}};
  const Tensor own =
      x.graph->add(op::BatchNorm{}, {x, inputs[Slot::scale], inputs[Slot::shift], {}},
                   {{}, pair, vector, vector})[Slot::moments];
  const GroupRanks members(norm, partition);
  const std::vector<Tensor> merged =
      members.merge(own, /*are_moments=*/true, "batch-norm statistics");

  std::vector<Tensor> operands = inputs;
  operands.insert(operands.end(), {merged[1], merged[2]});
  const Tensor y = x.graph->add(op::FrozenNorm{.relu = norm.relu}, operands, {x.type()}).front();
  // Every member has the group's moments, and the running statistics average over the groups. The
  // merged variance is biased, and the running one must not be.
  const double values = members.images * static_cast<double>(Extents(x.type()).pixels());
  const double share = 1 / static_cast<double>(std::ssize(members.weights) * norm.groups);
  return {.tensors = {y, merged[0], merged[1], merged[2]},
          .mean_weight = share,
          .variance_weight = share * values / (values - 1)};
}

std::vector<Tensor> batch_norm_gradient_across_ranks(op::BatchNorm norm, std::vector<Tensor> inputs,
                                                     const BatchPartition& partition) {
  using Slot = op::BatchNormGrad;
  const Tensor x = inputs[Slot::x];
  const TensorType vector = inputs[Slot::scale].type();
  op::BatchNormGrad half{.norm = {.groups = 1, .relu = norm.relu}, .mode = Slot::measure};
  std::vector<Tensor> outputs = x.graph->add(
      half, inputs, {inputs[Slot::moments].type(), vector, vector, inputs[Slot::y].type()});

  half.mode = Slot::apply;
  // The residual's gradient is the incoming one after the ReLU's mask, so the second half reuses
  // it.
  if (const Tensor dz = outputs[Slot::dresidual]) {
    half.norm.relu = false;
    inputs[Slot::dy] = dz;
    inputs[Slot::y] = inputs[Slot::more_dy] = {};
  }
  inputs.push_back(GroupRanks(norm, partition)
                       .merge(outputs[0], /*are_moments=*/false, "batch-norm gradients")
                       .front());
  outputs[Slot::dx] = x.graph->add(half, inputs, {x.type(), {}, {}, {}}).front();
  return outputs;
}

}  // namespace passl
