#include "jobs/launch/version.h"

#include <fmt/core.h>

#include "backends/backends.h"
#include "backends/gpu.h"
#include "backends/ranks.h"
#include "data/codecs/versions.h"

namespace passl {
namespace {

std::string gpu_description() {
  const std::string libraries = gpu_library_versions();
  if (libraries.empty()) return "not in this build";
  const GpuSearch search = find_gpus();
  return fmt::format("built with {}; {}", libraries,
                     search.gpus.empty()
                         ? "no GPU can be used: " + search.obstacle
                         : fmt::format("{} x {}", search.gpus.size(), search.gpus[0].name));
}

}  // namespace

std::string version() { return PASSL_VERSION; }

std::string build_description() {
  const std::string nccl = nccl_version();
  std::string libraries;
  for (const std::string& place : locate_gpu_libraries())
    libraries += fmt::format("{:21}{}\n", "", place);
  return fmt::format(
      "back end cpu:        {} on this {}\n"
      "back end cuda:       {}\n"
      "{}"
      "back end reference:  float64\n"
      "between ranks:       {}{}{}\n"
      "images:              {}\n",
      cpu_library_version(), make_cpu_backend()->description(), gpu_description(), libraries,
      mpi_version(), nccl.empty() ? "" : ", ", nccl, image_library_versions());
}

}  // namespace passl
