// passl_gpu_check PART WORK [tiny]: one part of tools/gpu-check, with its files in the folder WORK.

#include <cstdio>
#include <map>

#include <cuda_runtime_api.h>

#include "core/support/error.h"
#include "tests/checks/local_ranks.h"
#include "tests/gpu_check/resnet50.h"

namespace passl::test {
namespace {

constexpr int kSkipped = 77;

/// The flags with which PyTorch's scripts do the same work.
bool print_pytorch_flags(const Site& site) {
  const Resnet50Moco work(site);
  fmt::print("--device {} --precision {} --size {} --batch {}\n", site.gpu ? "cuda" : "cpu",
             name_of(work.precision), work.side, work.batch);
  return true;
}

bool print_photos(const Site& site) { return fmt::print("{}\n", photos_for(site).string()), true; }

struct Part {
  bool (*run)(const Site&);
  bool needs_gpu;
};

/// Asked in a child, which leaves this process free to fork.
bool has_gpu() {
  return run_as_processes(1, [](ProcessGroup& /*process_group*/) {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess;
  });
}

int run(const Words& words) {
  const std::map<std::string, Part> parts{
      {"card", {describe_gpu, true}},         {"operations", {check_operations, true}},
      {"steps", {check_steps, true}},         {"replay", {check_replay, true}},
      {"exercise", {exercise_kernels, true}}, {"nccl", {nullptr, true}},
      {"kernels", {time_kernels, true}},      {"convolutions", {check_convolutions, false}},
      {"layers", {check_layers, false}},      {"job", {check_job, false}},
      {"methods", {check_methods, false}},    {"speed", {time_steps, false}},
      {"vit", {time_vit_steps, false}},       {"run", {time_run, false}},
      {"record", {record_step, false}},       {"flags", {print_pytorch_flags, false}},
      {"photos", {print_photos, false}}};
  if (words == Words{"budget"}) return print_budget(), 0;
  if (words.size() < 2 || !parts.contains(words[0]))
    fail("name a part and a folder to work in, as tools/gpu-check does");
  const Part& part = parts.at(words[0]);
  Site site{std::nullopt, Scale::small, std::filesystem::absolute(words[1])};
  std::filesystem::create_directories(site.work);
  if (!has_gpu()) {
    if (part.needs_gpu) return fmt::print("no GPU: {}\n", find_gpus().obstacle), kSkipped;
  } else if (words[0] == "nccl") {
    return check_nccl() ? 0 : 1;
  } else {
    // A GPU that cannot be used is a failure, and no reason to check the CPU in its place.
    const GpuSearch search = find_gpus();
    if (search.gpus.empty()) fail("{}", search.obstacle);
    site.gpu = search.gpus.front();
    site.scale = Scale::full;
  }
  if (words.back() == "tiny") site.scale = Scale::tiny;
  if (words.back() == "full") site.scale = Scale::full;  // to rehearse a GPU's work on the CPU
  return part.run(site) ? 0 : 1;
}

}  // namespace
}  // namespace passl::test

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // so that a crash loses nothing
  try {
    return passl::test::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
