#include "recipe/device_choice.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/support/files.h"
#include "core/support/text.h"

namespace passl {
namespace {

bool is_set_to(const Setting& given, std::string_view key, std::string_view value) {
  const Setting* setting = given.child(key);
  return setting != nullptr && setting->value == value;
}

/// Looks for GPUs, unless the recipe rules them out.
GpuSearch search_for(const Setting& given, const GpuFinder& find_gpus) {
  if (is_set_to(given, "device", "cpu")) return {};
  if (is_set_to(given, "precision", "fp64")) return {{}, "precision fp64 runs only on the CPU"};
  return find_gpus ? find_gpus() : GpuSearch{{}, "nothing looked for one"};
}

GpuSettings read_gpu_settings(Options& root) {
  const GpuSettings usual;
  const bool tf32 = root.flag("tf32", {usual.tf32});
  Options cuda = root.section(root.layout_key("cuda"));
  const auto megabytes = static_cast<int64_t>(usual.workspace_limit >> 20U);
  return {
      .tf32 = tf32,
      .deterministic = cuda.flag("deterministic", {usual.deterministic}),
      .autotune = cuda.flag("autotune", {usual.autotune}),
      .graph = cuda.flag("graph", {usual.graph}),
      .workspace_limit = static_cast<size_t>(cuda.integer("workspace_mb", {0, 1e6}, {megabytes}))
                         << 20U,
      .engine_cache = cache_folder().empty() ? "" : cache_folder() / "cudnn",
  };
}

/// Leaves only the GPU that "cuda:N" names.
void keep_named_gpu(GpuSearch& search, const std::string& name) {
  std::vector<std::string> usable;
  usable.reserve(search.gpus.size());
  for (const Gpu& gpu : search.gpus)
    usable.push_back(fmt::format("cuda:{} ({})", gpu.index, gpu.name));
  std::erase_if(search.gpus,
                [&](const Gpu& gpu) { return fmt::format("cuda:{}", gpu.index) != name; });
  if (search.gpus.empty() && !usable.empty())
    search.obstacle = "that one is not among those that work here, which are " + join(usable);
}

/// The 16-bit types that a device has instructions for. With several GPUs, the least capable
/// counts.
struct Hardware {
  std::string name = "this processor";
  bool is_gpu = false;
  bool has_bf16 = false;
  bool has_fp16 = false;
};

Hardware hardware_of(const std::vector<Gpu>& gpus, bool cpu_has_bf16) {
  if (gpus.empty()) return {.has_bf16 = cpu_has_bf16};
  const Gpu oldest = std::ranges::min(
      gpus, {}, [](const Gpu& gpu) { return std::pair(gpu.has_bf16, gpu.has_fp16); });
  return {.name = "the " + oldest.name,
          .is_gpu = true,
          .has_bf16 = oldest.has_bf16,
          .has_fp16 = oldest.has_fp16};
}

Default<std::string> fastest_precision(const Hardware& hardware) {
  if (hardware.has_bf16) return {"bf16", hardware.name + " has the bf16 instructions"};
  if (hardware.has_fp16) return {"fp16", hardware.name + " has fp16 instructions, but no bf16"};
  return {"fp32", hardware.name + " has no bf16 instructions"};
}

/// A device that lacks the recipe's precision computes in fp32. The saved recipe still names the
/// original precision, so that the run can later return to a device that has it.
void read_precision(Options& root, const Hardware& hardware, DeviceChoice& choice) {
  const std::string name =
      root.choice("precision", {"fp32", "bf16", "fp16", "fp64"}, fastest_precision(hardware));
  choice.precision = precision_named(name).value_or(Precision::fp32);
  choice.scales_loss = choice.precision == Precision::fp16;
  if (choice.precision == Precision::fp16 && !hardware.has_fp16) {
    root.remark(
        "precision",
        fmt::format("fp16 needs a GPU with tensor cores, so {} computes in fp32", hardware.name));
    choice.precision = Precision::fp32;
  } else if (choice.precision == Precision::bf16 && hardware.is_gpu && !hardware.has_bf16) {
    root.remark("precision",
                fmt::format("{} has no bf16 instructions, so it computes in fp32{}", hardware.name,
                            hardware.has_fp16 ? ". A new run would be faster in fp16" : ""));
    choice.precision = Precision::fp32;
  }
}

}  // namespace

DeviceChoice read_device(Options& root, const Setting& given, bool cpu_has_bf16,
                         const GpuFinder& find_gpus) {
  DeviceChoice choice;
  if (const Setting* device = given.child("device")) choice.name = device->value;
  GpuSearch search = search_for(given, find_gpus);
  if (choice.names_gpu()) keep_named_gpu(search, choice.name);
  choice.gpus = search.gpus;
  read_precision(root, hardware_of(search.gpus, cpu_has_bf16), choice);

  const bool on_gpu = !search.gpus.empty();
  choice.name = root.choice(
      root.layout_key("device"), {"cpu", "cuda", choice.names_gpu() ? choice.name : "cuda:N"},
      {on_gpu ? "cuda" : "cpu",
       on_gpu ? "found " + search.gpus.front().name : "no GPU is used: " + search.obstacle});
  if (choice.name != "cpu" && !on_gpu) {
    root.refuse("device",
                fmt::format("no CUDA GPU can be used: {}. Or use cpu or auto", search.obstacle));
  }
  choice.gpu_settings = read_gpu_settings(root);
  return choice;
}

}  // namespace passl
