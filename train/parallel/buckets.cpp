#include "train/parallel/buckets.h"

#include <algorithm>

namespace passl {

bool Bucket::holds(const Variable& variable) const {
  return variable.region == stretch.region && variable.offset >= stretch.offset &&
         variable.offset < stretch.offset + stretch.type.bytes();
}

void Bucket::start(Graph& graph, int rank) const {
  const int64_t count = stretch.type.elements();
  op::Collective sum{op::Collective::all_reduce, purpose, {count}, {}, true};
  Variable result = stretch;
  // A reduce-scatter with unequal parts is a reduction for each holder, and each goes round the
  // whole ring. Among many ranks, their latency costs more than the bytes that they save.
  constexpr int kMostScattering = 16;
  if (shards && shards->ranks <= kMostScattering) {
    const auto first = static_cast<int64_t>(stretch.offset / size_of(stretch.type.dtype));
    sum.kind = op::Collective::reduce_scatter;
    sum.counts = shards->counts(first, first + count);
    const int64_t own = std::clamp<int64_t>(shards->begin(rank) - first, 0, count);
    result = slice_of(stretch, own, own + sum.counts[rank]);
  }
  graph.update(sum, {graph.read(stretch)}, {result});
}

Variable slice_of(Variable flat, int64_t first, int64_t end) {
  flat.offset += first * size_of(flat.type.dtype);
  flat.type.shape = {end - first};
  return flat;
}

std::vector<Bucket> gradient_buckets(const Variables& variables, DType dtype,
                                     const std::optional<Shards>& shards) {
  constexpr int64_t kLargest = 8 << 20;  // elements
  const Variable flat = variables.flat(Region::gradients, Region::parameters, dtype);
  const std::vector<const Variable*> parameters = variables.in(Region::parameters);
  const int64_t total = flat.type.elements();
  int64_t wanted = std::min(total / 64, kLargest / 16);
  int64_t first = 0;
  std::vector<Bucket> buckets;
  for (const Variable* parameter : parameters) {
    const auto end = static_cast<int64_t>((parameter->offset + aligned(parameter->type.bytes())) /
                                          size_of(dtype));
    if (end - first < wanted && parameter != parameters.back()) continue;
    buckets.push_back({"gradients", slice_of(flat, first, end), shards});
    first = end;
    wanted = std::min(4 * wanted, kLargest);
  }
  return buckets;
}

}  // namespace passl
