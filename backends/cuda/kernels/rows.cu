// The CUDA kernels of the operations that copy whole rows, of any element type.

#include "backends/cuda/kernels/kernels.h"
#include "backends/cuda/kernels/pack.cuh"
#include "core/graph/groups.h"
#include "core/operations/rows.h"
#include "core/operations/updates.h"

namespace passl::cuda {
namespace {

struct Move {
  int64_t from;
  int64_t to;  // negative if the row is not to be copied
};

/// `route(row)` gives each row's Move.
template <class P, class Route>
__global__ void __launch_bounds__(kThreads)
    move_rows_kernel(int64_t rows, int64_t row_packs, Route route, const P* x, P* y) {
  for_each_item(rows * row_packs, [&](int64_t index) {
    const Move move = route(index / row_packs);
    const int64_t pack = index % row_packs;
    if (move.to >= 0) y[move.to * row_packs + pack] = x[move.from * row_packs + pack];
  });
}

/// Makes a kernel that copies as many rows as `moved` has, from input `source` to the first output.
template <class MakeRoute>
Kernel move_rows(const TensorType& moved, size_t source, const Device& device,
                 const MakeRoute& make_route) {
  const int64_t rows = moved.shape.front();
  const auto row_bytes = static_cast<int64_t>(moved.bytes()) / rows;
  return for_pack<uint8_t>(row_bytes, [&]<class P>(P) -> Kernel {
    return {[=, row_packs = row_bytes / P::kSize](const Arguments& args) {
      auto route = make_route(args);
      launch(move_rows_kernel<P, decltype(route)>, device, grid_for(rows * row_packs, device), rows,
             row_packs, route, args.in<P>(source), args.out<P>());
    }};
  });
}

struct RegroupRoute {
  __device__ Move operator()(int64_t row) const {
    const int64_t place = groups.regrouped(row);
    return inverse ? Move{place, row} : Move{row, place};
  }

  Groups groups;
  bool inverse;
};

struct GatherRoute {
  __device__ Move operator()(int64_t row) const { return {rows[row], row}; }

  const int64_t* rows;
};

struct OffsetRoute {
  __device__ Move operator()(int64_t row) const {
    const int64_t place = static_cast<int64_t>(*first) + row;
    return reads ? Move{place, row} : Move{row, place};
  }

  const float* first;
  bool reads;
};

struct RingRoute {
  __device__ Move operator()(int64_t row) const {
    const bool is_kept = *commit != 0 && row >= rows - capacity;
    return {row, is_kept ? (*position + row) % capacity : -1};
  }

  const float* commit;
  int64_t* position;
  int64_t rows;
  int64_t capacity;
};

/// Advances the queue's position. This is a separate kernel because every block of the copy must
/// have read the old position first.
__global__ void __launch_bounds__(kThreads) advance_kernel(RingRoute ring) {
  if (thread_index() == 0 && *ring.commit != 0) {
    *ring.position = (*ring.position + ring.rows) % ring.capacity;
  }
}

}  // namespace

Kernel prepare(const op::Regroup& op, const Operation& operation, const Device& device) {
  const RegroupRoute route{{operation.inputs[0].shape[0], op.groups}, op.inverse};
  return move_rows(operation.inputs[0], 0, device,
                   [=](const Arguments& /*args*/) { return route; });
}

Kernel prepare(const op::GatherRows& op, const Operation& operation, const Device& device) {
  return move_rows(operation.outputs[0], 0, device,
                   [rows = Table(device, op.rows)](const Arguments& /*args*/) {
                     return GatherRoute{rows.data()};
                   });
}

Kernel prepare(const op::MoveRows& op, const Operation& operation, const Device& device) {
  const bool reads = op.way == op::MoveRows::read;
  return move_rows(
      reads ? operation.outputs[0] : operation.inputs[0], 0, device,
      [reads](const Arguments& args) { return OffsetRoute{args.in<float>(1), reads}; });
}

Kernel prepare(const op::Enqueue& /*op*/, const Operation& operation, const Device& device) {
  using Slot = op::Enqueue;
  const TensorType& added = operation.inputs[Slot::rows];
  const auto ring = [rows = added.rows(),
                     capacity = operation.outputs[Slot::queue].rows()](const Arguments& args) {
    return RingRoute{args.in<float>(Slot::commit), args.out<int64_t>(Slot::position), rows,
                     capacity};
  };
  const TensorType matrix{added.dtype, {added.rows(), added.columns()}};
  return {[=, copy = move_rows(matrix, Slot::rows, device, ring)](const Arguments& args) {
    copy.launch(args);
    launch(advance_kernel, device, {1}, ring(args));
  }};
}

}  // namespace passl::cuda
