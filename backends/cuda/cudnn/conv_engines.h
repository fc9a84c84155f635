#pragma once

#include <string>
#include <vector>

#include "backends/cuda/cudnn/descriptor.h"
#include "core/runtime/device_settings.h"

namespace passl::cuda {

/// One of cuDNN's engines, with its knobs set.
struct ConvEngine {
  /// A later grade is used only if no engine of an earlier one works.
  enum Grade : uint8_t {
    good,
    coarse,   // it adds in reduced precision, or through a transform
    generic,  // engine 0, which takes any shape, and is up to a thousand times slower
  };

  Descriptor configuration;
  /// Its number and its knobs' values, as in "33 k2=3 k13=1". One release of cuDNN keeps to it.
  std::string name;
  Grade grade = good;
  bool uses_tensor_cores = false;
  bool is_compiled_at_run_time = false;
  bool is_fallback = false;  // from the list that cuDNN offers in case none of its ranking works
};

/// The engines for an operation graph that the settings allow, by grade and then in cuDNN's order.
/// For a 16-bit type, the first of the best grade that uses tensor cores leads.
std::vector<ConvEngine> suitable_engines(const Descriptor& graph, DType dtype,
                                         const GpuSettings& settings);

}  // namespace passl::cuda
