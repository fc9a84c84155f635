#include "core/distributed/batch_partition.h"

#include <algorithm>

#include "core/graph/groups.h"
#include "core/support/even_split.h"

namespace passl {
namespace {

BatchSlice whole_groups(const Groups& batch, int64_t first, int64_t count) {
  return {batch.begin(first), batch.begin(first + count) - batch.begin(first), count};
}

}  // namespace

int64_t BatchPartition::group_of(int of_rank) const {
  const EvenSplit ranks_by_group{ranks, batch.count};
  int64_t group = 0;
  while (ranks_by_group.begin(group + 1) <= of_rank) ++group;
  return group;
}

BatchSlice BatchPartition::part_of(int of_rank) const {
  if (!groups_span_ranks()) {
    const EvenSplit split{batch.count, ranks};
    return whole_groups(batch, split.begin(of_rank), split.size(of_rank));
  }
  const int64_t group = group_of(of_rank);
  const EvenSplit ranks_by_group{ranks, batch.count};
  const EvenSplit pieces{batch.size(group), ranks_by_group.size(group)};
  const int64_t piece = of_rank - ranks_by_group.begin(group);
  return {batch.begin(group) + pieces.begin(piece), pieces.size(piece), 1};
}

int64_t BatchPartition::smallest_micro_batch() const {
  if (!groups_span_ranks()) return batch.size(0);
  int64_t largest = 0;
  for (int of_rank = 0; of_rank < ranks; ++of_rank)
    largest = std::max(largest, part_of(of_rank).images);
  return largest;
}

int64_t BatchPartition::smallest_part() const {
  int64_t smallest = batch.images;
  for (int of_rank = 0; of_rank < ranks; ++of_rank) {
    smallest = std::min(smallest, part_of(of_rank).images);
  }
  return smallest;
}

std::vector<BatchSlice> BatchPartition::micro_batches_of(int of_rank) const {
  const BatchSlice held = part_of(of_rank);
  if (groups_span_ranks() || micro_batch_size == 0 || held.images <= micro_batch_size)
    return {held};
  const int64_t at_once = std::max<int64_t>(1, micro_batch_size / batch.size(0));
  const EvenSplit split{held.groups, ceil_div(held.groups, at_once)};
  const int64_t first = EvenSplit{batch.count, ranks}.begin(of_rank);
  std::vector<BatchSlice> parts(split.parts);
  for (int64_t i = 0; i < split.parts; ++i) {
    parts[i] = whole_groups(batch, first + split.begin(i), split.size(i));
  }
  return parts;
}

int64_t Shards::begin(int rank) const {
  return std::min(elements, EvenSplit{ceil_div(elements, kUnit), ranks}.begin(rank) * kUnit);
}

std::vector<int64_t> Shards::counts(int64_t first, int64_t end) const {
  std::vector<int64_t> held(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    held[rank] = std::clamp(begin(rank + 1), first, end) - std::clamp(begin(rank), first, end);
  }
  return held;
}

}  // namespace passl
