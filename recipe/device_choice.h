#pragma once

#include <functional>
#include <optional>

#include "core/graph/tensor_type.h"
#include "core/runtime/device_settings.h"
#include "core/settings/options.h"

/// Chooses the device and the precision of a run, from its recipe and the hardware that is found.
namespace passl {

/// Looks for usable GPUs. It is called only if the recipe may use a GPU, since looking for one
/// starts its driver.
using GpuFinder = std::function<GpuSearch()>;

/// The device that a run computes on, and the precision that it computes in.
struct DeviceChoice {
  std::vector<Gpu> gpus;  // those that may be used; empty for the CPU
  GpuSettings gpu_settings;
  Precision precision = Precision::fp32;  // fp32 if the device lacks the recipe's precision
  bool scales_loss = false;               // whether the recipe's precision is fp16
  std::string name = "cpu";               // or "cuda", or "cuda:N"

  /// Whether the recipe asks for one GPU by its number.
  bool names_gpu() const { return name.starts_with("cuda:"); }
};

/// Reads `precision`, `tf32`, `device` and `cuda`, which depend on one another. `given` is the
/// recipe that `root` reads.
DeviceChoice read_device(Options& root, const Setting& given, bool cpu_has_bf16,
                         const GpuFinder& find_gpus);

}  // namespace passl
