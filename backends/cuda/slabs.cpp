#include "backends/cuda/slabs.h"

#include "core/graph/groups.h"
#include "core/operations/norm.h"

namespace passl::cuda {
namespace {

/// Each slab costs two launches, which take about as long as a multiprocessor needs to read 128 KB
/// from an H100's memory. Smaller slabs would lose time, which rules out a T4, V100 or RTX 3090.
constexpr int64_t kLeastSlabPerMultiprocessor = 128 << 10;

/// `tensors` is the number of tensors like x that both passes need.
std::vector<Slab> cut_into_slabs(const TensorType& x, int64_t group_count, int64_t tensors,
                                 const Device& device) {
  // The other half is for the tensors that only pass through, and for the copies that a cache in
  // two partitions makes.
  const int64_t room = device.cache_bytes / 2;
  if (room < kLeastSlabPerMultiprocessor * device.multiprocessors) return {};

  const Groups groups{x.shape.front(), group_count};
  const int64_t rows = groups.size(0) * (x.rows() / groups.images);
  const int64_t line_channels = kLineBytes / static_cast<int64_t>(size_of(x.dtype));
  const int64_t lines = ceil_div(x.columns(), line_channels);
  // A strip is one line of each row of a group.
  const int64_t strips = room / (tensors * rows * std::min(x.columns(), line_channels) *
                                 static_cast<int64_t>(size_of(x.dtype)));
  if (strips == 0) return {};

  const EvenSplit down{group_count, ceil_div(group_count, std::max<int64_t>(strips / lines, 1))};
  const EvenSplit across{lines, ceil_div(lines, strips)};
  std::vector<Slab> slabs;
  for (int64_t i = down.parts - 1; i >= 0; --i) {
    for (int64_t j = 0; j < across.parts; ++j) {
      const int64_t first = across.begin(j) * line_channels;
      slabs.push_back({down.begin(i), down.size(i), first,
                       std::min(across.size(j) * line_channels, x.columns() - first)});
    }
  }
  return slabs;
}

}  // namespace

std::vector<Slab> slabs_of(const Operation& operation, const Device& device) {
  if (const auto* norm = operation.op.as<op::BatchNorm>()) {
    if (!operation.outputs[op::BatchNorm::y].present()) return {};
    return cut_into_slabs(operation.inputs[op::BatchNorm::x], norm->groups, 1, device);
  }
  using Slot = op::BatchNormGrad;
  const auto* gradient = operation.op.as<Slot>();
  if (gradient == nullptr || gradient->mode == Slot::measure || gradient->mode == Slot::apply)
    return {};
  // The second pass reads x and either dresidual, or dy and more_dy.
  const bool rereads_more_dy =
      operation.inputs[Slot::more_dy].present() && !operation.outputs[Slot::dresidual].present();
  return cut_into_slabs(operation.inputs[Slot::x], gradient->norm.groups, rereads_more_dy ? 3 : 2,
                        device);
}

}  // namespace passl::cuda
