#pragma once

#include <array>
#include <map>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "core/graph/tensor_type.h"

namespace passl::test::gpu {

/// A tensor as one of cuDNN's plans describes it.
struct PlannedTensor {
  using Index = std::array<int64_t, 4>;

  /// The elements from the first to the last, with any gaps between them.
  int64_t span() const;
  /// Aborts unless the tensor can lie at this address on a GPU.
  void check_place(const void* address) const;
  double read(const void* address, int64_t offset) const;
  void write(void* address, int64_t offset, double value) const;

  int64_t id;
  DType dtype;
  int64_t alignment;
  Index sizes;  // for a convolution, in cuDNN's order: images, channels, height, width
  Index strides;
  bool is_virtual;
  bool is_by_value;
};

/// Reads the tensors of a plan's operation graph, by their ids.
std::map<int64_t, PlannedTensor> planned_tensors(const nlohmann::json& graph);

}  // namespace passl::test::gpu
