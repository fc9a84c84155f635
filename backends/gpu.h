#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/distributed/communicator.h"
#include "core/runtime/device_settings.h"

namespace passl {

/// The cards that this build can use. Having no driver, cuDNN or cuBLAS is an obstacle, not an
/// error. The libraries are loaded only once a card has been found.
GpuSearch find_gpus();

/// cuDNN, cuBLAS and our own kernels, in fp32, bf16 and fp16. Use it from one thread at a time. It
/// leaves that thread's current device as it was.
std::unique_ptr<Backend> make_cuda_backend(const Gpu& gpu, const GpuSettings& settings = {});

/// `backend` is from make_cuda_backend, on a different card for each rank, and must outlive it.
std::unique_ptr<Communicator> make_nccl_communicator(ProcessGroup& process_group, Backend& backend);

/// What this build was made with, as in "CUDA 13.0, cuDNN 9.1.0"; empty without them.
std::string gpu_library_versions();
std::string nccl_version();

/// Loads each of NVIDIA's libraries, with or without a card, and returns its path or else why it
/// could not be loaded. Empty in a build without CUDA.
std::vector<std::string> locate_gpu_libraries();

/// For a process that is a Python: its sys.path, in which pip's packages are then looked for. Other
/// processes ask the python3 on the PATH. Call it before anything else here.
void set_python_path(const std::vector<std::string>& folders);

}  // namespace passl
