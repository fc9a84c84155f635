#pragma once

// Lists and ranks the engines, or algorithms, that cuDNN offers for an operation graph.

#include <string>
#include <vector>

#include "backends/cuda/cudnn/descriptor.h"
#include "core/runtime/device_settings.h"

namespace passl::cuda {

/// One of cuDNN's engines, with its knobs set.
struct Engine {
  /// The grades go from best to worst. A worse one is used only if no engine of a better one works.
  enum Grade : uint8_t {
    good,
    coarse,   // it adds in reduced precision, or through a transform
    generic,  // engine 0, which takes any shape, and is up to a thousand times slower
  };

  Descriptor configuration;
  /// The engine's number and the values of its knobs, as in "33 k2=3 k13=1". The name is stable
  /// within one release of cuDNN.
  std::string name;
  Grade grade = good;
  bool uses_tensor_cores = false;
  bool is_compiled_at_run_time = false;
  bool is_fallback = false;  // whether it is only on cuDNN's fallback list, not its ranked one
};

/// Returns the engines for an operation graph that the settings allow, sorted by grade and then in
/// cuDNN's order. For a 16-bit type, the first engine of the best grade that uses tensor cores is
/// moved to the front.
std::vector<Engine> suitable_engines(const Descriptor& graph, DType dtype,
                                     const GpuSettings& settings);

}  // namespace passl::cuda
