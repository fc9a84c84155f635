#include "train/parallel/buckets.h"

#include <algorithm>

#include "core/operations/collective.h"

namespace passl {

bool Bucket::holds(const Variable& variable) const {
  return variable.region == range.region && variable.offset >= range.offset &&
         variable.offset < range.offset + range.type.bytes();
}

void Bucket::start_reduction(Graph& graph, int rank) const {
  const int64_t count = range.type.elements();
  op::Collective sum{.kind = op::Collective::all_reduce,
                     .purpose = purpose,
                     .counts = {count},
                     .in_background = true};
  Variable result = range;
  // A reduce-scatter with unequal parts runs as one reduction for each rank that gets a part, and
  // each of those goes round the whole ring. Among many ranks, their latency costs more than the
  // bytes that they save over an all-reduce.
  constexpr int kMaxRanksToScatter = 16;
  if (shards && shards->ranks <= kMaxRanksToScatter) {
    const auto first = static_cast<int64_t>(range.offset / size_of(range.type.dtype));
    sum.kind = op::Collective::reduce_scatter;
    sum.counts = shards->counts(first, first + count);
    const int64_t own = std::clamp<int64_t>(shards->begin(rank) - first, 0, count);
    result = slice_of(range, own, own + sum.counts[rank]);
  }
  graph.update(sum, {graph.read(range)}, {result});
}

Variable slice_of(Variable flat, int64_t first, int64_t end) {
  flat.offset += first * size_of(flat.type.dtype);
  flat.type.shape = {end - first};
  return flat;
}

std::vector<Bucket> gradient_buckets(const Variables& variables, DType dtype,
                                     const std::optional<Shards>& shards) {
  constexpr int64_t kMaxElements = 8 << 20;
  const Variable flat = variables.flat(Region::gradients, Region::parameters, dtype);
  const std::vector<const Variable*> parameters = variables.in(Region::parameters);
  const int64_t total = flat.type.elements();
  int64_t wanted = std::min(total / 64, kMaxElements / 16);
  int64_t first = 0;
  std::vector<Bucket> buckets;
  for (const Variable* parameter : parameters) {
    const auto end = static_cast<int64_t>(parameter->end() / size_of(dtype));
    if (end - first < wanted && parameter != parameters.back()) continue;
    buckets.push_back({"gradients", slice_of(flat, first, end), shards});
    first = end;
    wanted = std::min(4 * wanted, kMaxElements);
  }
  return buckets;
}

}  // namespace passl
