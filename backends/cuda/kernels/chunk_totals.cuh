#pragma once

// The last step of a sum over rows that a kernel has taken in chunks.

#include "backends/cuda/kernels/kernels.h"
#include "core/operations/matrices.h"

namespace passl::cuda {

/// A matrix [chunks, width] of partial sums, which lies at `offset` in a workspace.
class ChunkTotals {
 public:
  ChunkTotals(size_t offset, int64_t chunks, int64_t width, const Device& device)
      : offset_(offset),
        rest_(offset + aligned(chunks * width * sizeof(float))),
        reduce_(prepare(op::Reduce{},
                        {op::Reduce{}, {{DType::f32, {chunks, width}}}, {{DType::f32, {width}}}},
                        device)) {}

  /// The first byte of the workspace that it leaves free.
  size_t end() const { return rest_ + aligned(reduce_.workspace_bytes); }
  float* partials(const Arguments& args) const { return args.scratch<float>(offset_); }

  /// Writes the sums of the columns to an output, unless that is absent.
  void add_up(const Arguments& args, size_t output) const {
    if (args.outputs[output] == nullptr) return;
    reduce_.launch({std::array{args.workspace + offset_}, args.outputs.subspan(output, 1),
                    args.workspace + rest_});
  }

 private:
  size_t offset_;
  size_t rest_;
  Kernel reduce_;
};

}  // namespace passl::cuda
