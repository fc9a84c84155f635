// Takes the place of cuda/ in a build without the CUDA Toolkit or cuDNN.

#include "backends/gpu.h"
#include "core/support/error.h"

namespace passl {

GpuSearch find_gpus() {
  return {{},
          "this program was built without CUDA; install the CUDA Toolkit and cuDNN, and rebuild"};
}

std::unique_ptr<Backend> make_cuda_backend(const Gpu& /*gpu*/, const GpuSettings& /*settings*/) {
  fail("{}", find_gpus().obstacle);
}

std::string gpu_library_versions() { return ""; }

std::vector<std::string> locate_gpu_libraries() { return {}; }

void set_python_path(const std::vector<std::string>& /*folders*/) {}

}  // namespace passl
