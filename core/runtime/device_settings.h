#pragma once

// Descriptions of GPUs and their settings, which recipes and back ends exchange without including
// CUDA.

#include <cstddef>
#include <string>
#include <vector>

namespace passl {

struct Gpu {
  int index = 0;  // among the GPUs that this process can see
  std::string name;
  bool has_bf16 = false;
  std::string id{};  // unique to the GPU, and the same in every process
  bool has_fp16 = false;
};

struct GpuSearch {
  std::vector<Gpu> gpus;
  std::string obstacle;  // if `gpus` is empty, the reason
};

struct GpuSettings {
  /// Lets fp32 convolutions and matrix products round their factors to 10 bits of mantissa.
  bool tf32 = false;
  /// Allows only those of cuDNN's engines that give the same bits each time.
  bool deterministic = true;
  /// Times several engines for each convolution. Otherwise cuDNN's first choice is taken.
  bool autotune = true;
  /// Replays each program as one CUDA graph.
  bool graph = true;
  /// The most scratch memory, in bytes, that cuDNN may use for one convolution.
  size_t workspace_limit = size_t{4096} << 20U;
  /// The folder in which this machine's processes record the fastest engines. If it is empty,
  /// nothing is recorded.
  std::string engine_cache{};
};

}  // namespace passl
