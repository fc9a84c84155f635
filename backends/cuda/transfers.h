#pragma once

// The upload and download queues of the CUDA back end, which copy through pinned memory.

#include "backends/cuda/runtime.h"

namespace passl::cuda {

/// Makes a queue that uploads on the stream `copies`, while the device's own stream computes.
std::unique_ptr<UploadQueue> make_upload_queue(size_t bytes, const Device& device,
                                               cudaStream_t copies);
std::unique_ptr<DownloadQueue> make_download_queue(size_t bytes, const Device& device);

}  // namespace passl::cuda
