#pragma once

// The CUDA back end and NCCL, behind declarations that need none of NVIDIA's headers.

#include <memory>
#include <string>
#include <vector>

#include "core/distributed/communicator.h"
#include "core/runtime/device_settings.h"

namespace passl {

/// Finds the GPUs that this build can use. A missing driver, cuDNN or cuBLAS is reported in the
/// result, not thrown. The libraries are loaded only once a GPU has been found.
GpuSearch find_gpus();

/// Makes a back end that runs cuDNN, cuBLAS and our own kernels, in fp32, bf16 and fp16. Only one
/// thread at a time may use it. It leaves that thread's current CUDA device unchanged.
std::unique_ptr<Backend> make_cuda_backend(const Gpu& gpu, const GpuSettings& settings = {});

/// `backend` must come from make_cuda_backend, be on a different GPU for each rank, and outlive the
/// communicator.
std::unique_ptr<Communicator> make_nccl_communicator(ProcessGroup& process_group, Backend& backend);

/// These two name the versions that this build was made with, as in "CUDA 13.0, cuDNN 9.1.0". They
/// are empty in a build without those libraries.
std::string gpu_library_versions();
std::string nccl_version();

/// Loads each of NVIDIA's libraries, with or without a GPU. For each, it returns the path or the
/// reason why loading failed. The list is empty in a build without CUDA.
std::vector<std::string> locate_gpu_libraries();

/// Tells the search for pip's copies of NVIDIA's libraries where to look. The Python package passes
/// its sys.path, before it calls anything else here. Other processes ask the python3 on the PATH.
void set_python_path(const std::vector<std::string>& folders);

}  // namespace passl
