#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "backends/gpu.h"
#include "recipe/recipe.h"
#include "train/trainer.h"

/// The parts of tools/gpu-check that are written in C++. Each prints its log, and returns whether
/// it passed.
namespace passl::test {

/// How much work the parts do. Only `full` makes their timings mean anything.
enum class Scale : uint8_t {
  full,   // on a GPU
  small,  // on a CPU
  tiny,   // on the doubles of a GPU
};

/// Where the parts run.
struct Site {
  std::optional<Gpu> gpu;  // none for the CPU
  Scale scale;
  std::filesystem::path work;  // a folder for images and runs, which several parts may share

  template <class T>
  T pick(const T& full, const T& small, const T& tiny) const {
    return scale == Scale::full ? full : (scale == Scale::small ? small : tiny);
  }
  std::unique_ptr<Backend> backend(const GpuSettings& settings = {}) const;
  /// What `precision: auto` takes here.
  Precision precision() const;
  /// Every precision that the device computes in.
  std::vector<Precision> precisions() const;
};

// correctness.cpp: at sizes that the float64 reference can follow. They need a GPU.
bool describe_gpu(const Site& site);
bool check_operations(const Site& site);
bool check_steps(const Site& site);
bool check_replay(const Site& site);
/// Runs each kernel, with little enough work to finish under compute-sanitizer.
bool exercise_kernels(const Site& site);
/// Starts one process for each GPU, up to four. It must be the first use of CUDA in this process.
bool check_nccl();

// full_size.cpp
/// Checks each convolution of the ResNet-50 step, on the engine that training would give it.
bool check_convolutions(const Site& site);
/// Writes the state, views and gradients of one ResNet-50 step, for oracle/compare_step.py.
bool record_step(const Site& site);

// layers.cpp
/// Checks each layer of DINOv2-S and ConvNeXt-T on a whole batch, and that it repeats bit for bit.
bool check_layers(const Site& site);

// job.cpp: through the real programs, which lie beside this one.
bool check_job(const Site& site);
bool check_methods(const Site& site);
/// Times a ResNet-50 run together with its loader.
bool time_run(const Site& site);

// budget.cpp
/// Prints an estimate of a step's time on an H100. It needs no GPU.
void print_budget();

// timing.cpp
bool time_kernels(const Site& site);
bool time_steps(const Site& site);
bool time_vit_steps(const Site& site);

}  // namespace passl::test
