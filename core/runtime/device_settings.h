#pragma once

#include <cstddef>
#include <string>
#include <vector>

/// What recipes and back ends say to each other about GPUs.
namespace passl {

struct Gpu {
  int index = 0;  // among those that this process may see
  std::string name;
  bool has_bf16 = false;
  std::string id{};  // the same in every process, and no other card's
  bool has_fp16 = false;
};

struct GpuSearch {
  std::vector<Gpu> gpus;
  std::string obstacle;  // why there are none
};

struct GpuSettings {
  /// Lets fp32 convolutions and matrix products round their factors to 10 bits.
  bool tf32 = false;
  /// Allows only those of cuDNN's engines that give the same bits each time.
  bool deterministic = true;
  /// Times several engines for each convolution. Otherwise cuDNN's first choice is taken.
  bool autotune = true;
  /// Replays each program as one CUDA graph.
  bool graph = true;
  /// The most scratch memory that cuDNN may ask for one convolution.
  size_t workspace_limit = size_t{4096} << 20U;
  /// The folder in which this machine's processes keep the engines that won. Empty for none.
  std::string engine_cache{};
};

}  // namespace passl
