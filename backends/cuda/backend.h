#pragma once

// The CUDA back end. It launches everything on one compute stream, and uploads batches on a second
// stream.

#include "backends/cuda/blas.h"
#include "backends/cuda/cudnn/attention.h"
#include "backends/cuda/cudnn/conv_planner.h"

namespace passl::cuda {

class CudaBackend final : public Backend {
 public:
  CudaBackend(const Gpu& gpu, const GpuSettings& settings);

  std::string description() const override;
  size_t memory_limit() const override;
  size_t memory_in_use() const override { return memory_in_use_; }

  Buffer allocate(size_t bytes) override;
  void upload(std::byte* device, std::span<const std::byte> host) override;
  void download(std::span<std::byte> host, const std::byte* device) override;
  Kernel prepare(const Operation& operation) override;
  void adopt_engines(const EngineChoices& choices) override { planner_.adopt(choices); }
  EngineChoices engines() const override { return planner_.choices(); }

  bool runs_ahead() const override { return true; }
  std::unique_ptr<UploadQueue> make_upload_queue(size_t bytes) override;
  std::unique_ptr<DownloadQueue> make_download_queue(size_t bytes) override;
  std::function<void()> record(std::function<void()> launches) override;

  const Device& device() const { return device_; }
  const ConvPlanner& planner() const { return planner_; }
  const AttentionPlanner& attention_planner() const { return attention_; }

 private:
  /// The public constructor delegates to this one, so that the GPU is current while the members are
  /// initialised.
  CudaBackend(const Gpu& gpu, const GpuSettings& settings, const DeviceGuard& guard);

  GpuSettings settings_;
  cudaDeviceProp properties_;
  Owned<cudaStream_t> compute_;
  Owned<cudaStream_t> copies_;
  Device device_;
  ConvPlanner planner_;
  Blas blas_;
  AttentionPlanner attention_;
  size_t memory_in_use_;
};

}  // namespace passl::cuda
