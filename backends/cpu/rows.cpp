// The CPU kernels of the operations that copy whole rows, of any element type.

#include "core/operations/rows.h"

#include <algorithm>
#include <utility>

#include "backends/cpu/kernels.h"
#include "backends/cpu/parallel.h"
#include "core/graph/groups.h"

namespace passl::cpu {
namespace {

/// Makes a kernel that copies as many rows as `moved` has. `route(args, row)` returns the source
/// row and the destination row of each copy.
template <class Route>
Kernel move_rows(const TensorType& moved, Route route) {
  return {[route, rows = moved.shape[0],
           bytes = static_cast<int64_t>(moved.bytes()) / moved.shape[0]](const Arguments& args) {
    parallel_runs(rows, bytes, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const auto [from, to] = route(args, row);
        std::copy_n(args.inputs[0] + from * bytes, bytes, args.outputs[0] + to * bytes);
      }
    });
  }};
}

}  // namespace

Kernel prepare(const op::Regroup& op, const Operation& operation) {
  const Groups groups{operation.inputs[0].shape[0], op.groups};
  return move_rows(operation.inputs[0], [=](const Arguments& /*args*/, int64_t row) {
    const int64_t place = groups.regrouped(row);
    return op.inverse ? std::pair(place, row) : std::pair(row, place);
  });
}

Kernel prepare(const op::GatherRows& op, const Operation& operation) {
  return move_rows(operation.outputs[0], [op](const Arguments& /*args*/, int64_t row) {
    return std::pair(op.rows[row], row);
  });
}

Kernel prepare(const op::MoveRows& op, const Operation& operation) {
  const bool reads = op.way == op::MoveRows::read;
  return move_rows(reads ? operation.outputs[0] : operation.inputs[0],
                   [reads](const Arguments& args, int64_t row) {
                     const int64_t place = static_cast<int64_t>(*args.in<float>(1)) + row;
                     return reads ? std::pair(place, row) : std::pair(row, place);
                   });
}

}  // namespace passl::cpu
