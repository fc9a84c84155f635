#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "tests/cuda/doubles/planned_tensor.h"

namespace passl::test::gpu {

/// A convolution as one of cuDNN's plans describes it, and nothing of what the caller meant.
class PlannedConvolution {
 public:
  explicit PlannedConvolution(const std::string& json);

  /// Stands for the engine and its knobs.
  uint64_t engine() const { return engine_; }
  /// `addresses` are by tensor id. As on a GPU, each engine rounds a little differently.
  void run(const std::map<int64_t, void*>& addresses) const;

 private:
  std::array<PlannedTensor, 3> tensors_;  // x, weight, y
  size_t result_;
  uint64_t engine_;
  bool flips_;
  double alpha_;
  double beta_;
  std::array<int64_t, 2> padding_;
  std::array<int64_t, 2> stride_;
  std::array<int64_t, 2> dilation_;
};

}  // namespace passl::test::gpu
