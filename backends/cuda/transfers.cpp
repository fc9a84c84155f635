#include "backends/cuda/transfers.h"

#include <array>
#include <cstring>

#include "core/support/error.h"

namespace passl::cuda {
namespace {

/// Waits for the device's stream, because memory must not be freed while a copy of it is still
/// queued.
void drain(const Device& device) {
  const DeviceGuard guard(device.index);
  const cudaError_t status = cudaStreamSynchronize(device.stream);
  if (status != cudaSuccess) report_failed_release("a transfer", cudaGetErrorString(status));
}

/// Copies from the host to pinned memory, from there to a staging buffer on the GPU, and from there
/// to the destination. A CUDA graph reads fixed addresses, so the staging buffer is what lets the
/// next batch arrive while the graph is still reading this one.
class StagedUploadQueue final : public UploadQueue {
 public:
  StagedUploadQueue(size_t bytes, const Device& device, cudaStream_t copies)
      : bytes_(bytes), device_(device), copies_(copies), slots_{Slot(bytes), Slot(bytes)} {}
  ~StagedUploadQueue() override { drain(device_); }

  void send(std::byte* device, std::span<const std::byte> host) override {
    require(host.size() <= bytes_, "{} bytes do not fit an upload queue of {}", host.size(),
            bytes_);
    const DeviceGuard guard(device_.index);
    Slot& slot = slots_[sent_++ % slots_.size()];
    slot.arrived.wait();  // until the slot's previous bytes have left pinned memory
    std::memcpy(slot.pinned.get(), host.data(), host.size());
    slot.delivered.hold(copies_);  // until they have left the staging buffer
    copy(slot.staging.get(), slot.pinned.get(), host.size(), copies_);
    slot.arrived.set(copies_);
    slot.arrived.hold(device_.stream);
    copy(device, slot.staging.get(), host.size(), device_.stream);
    slot.delivered.set(device_.stream);
  }

 private:
  struct Slot {
    explicit Slot(size_t bytes) : pinned(pinned_memory(bytes)), staging(device_memory(bytes)) {}

    Buffer pinned;
    Buffer staging;
    Event arrived;
    Event delivered;
  };

  size_t bytes_;
  Device device_;
  cudaStream_t copies_;
  std::array<Slot, kTransfersInFlight> slots_;
  size_t sent_ = 0;
};

class PinnedDownloadQueue final : public DownloadQueue {
 public:
  PinnedDownloadQueue(size_t bytes, const Device& device)
      : bytes_(bytes), device_(device), pinned_(pinned_memory(kTransfersInFlight * bytes)) {}
  ~PinnedDownloadQueue() override { drain(device_); }

  void request(const std::byte* device) override {
    require(requested_ - collected_ < kTransfersInFlight, "too many reads are in flight");
    const DeviceGuard guard(device_.index);
    const size_t slot = requested_++ % kTransfersInFlight;
    copy(pinned_.get() + slot * bytes_, device, bytes_, device_.stream);
    arrived_[slot].set(device_.stream);
  }

  void collect(std::span<std::byte> host) override {
    require(collected_ < requested_ && host.size() == bytes_, "no such read is in flight");
    const DeviceGuard guard(device_.index);
    const size_t slot = collected_++ % kTransfersInFlight;
    arrived_[slot].wait();
    std::memcpy(host.data(), pinned_.get() + slot * bytes_, bytes_);
  }

 private:
  size_t bytes_;
  Device device_;
  Buffer pinned_;
  std::array<Event, kTransfersInFlight> arrived_;
  size_t requested_ = 0;
  size_t collected_ = 0;
};

}  // namespace

std::unique_ptr<UploadQueue> make_upload_queue(size_t bytes, const Device& device,
                                               cudaStream_t copies) {
  return std::make_unique<StagedUploadQueue>(bytes, device, copies);
}

std::unique_ptr<DownloadQueue> make_download_queue(size_t bytes, const Device& device) {
  return std::make_unique<PinnedDownloadQueue>(bytes, device);
}

}  // namespace passl::cuda
