#pragma once

#include "backends/cuda/runtime.h"

namespace passl::cuda {

/// Sends through pinned memory and the stream `copies`, while the device's own stream computes.
std::unique_ptr<UploadQueue> make_upload_queue(size_t bytes, const Device& device,
                                               cudaStream_t copies);
std::unique_ptr<DownloadQueue> make_download_queue(size_t bytes, const Device& device);

}  // namespace passl::cuda
