#include "core/runtime/backend.h"

#include <algorithm>
#include <array>
#include <vector>

namespace passl {
namespace {

/// These two queues copy at once. They are the default, for back ends whose launches are
/// synchronous.
class DirectUploadQueue final : public UploadQueue {
 public:
  explicit DirectUploadQueue(Backend& backend) : backend_(backend) {}

  void send(std::byte* device, std::span<const std::byte> host) override {
    backend_.upload(device, host);
  }

 private:
  Backend& backend_;
};

class DirectDownloadQueue final : public DownloadQueue {
 public:
  DirectDownloadQueue(Backend& backend, size_t bytes) : backend_(backend) {
    for (auto& slot : slots_) slot.resize(bytes);
  }

  void request(const std::byte* device) override {
    backend_.download(slots_[requested_++ % kTransfersInFlight], device);
  }
  void collect(std::span<std::byte> host) override {
    std::ranges::copy(slots_[collected_++ % kTransfersInFlight], host.begin());
  }

 private:
  Backend& backend_;
  std::array<std::vector<std::byte>, kTransfersInFlight> slots_;
  size_t requested_ = 0;
  size_t collected_ = 0;
};

}  // namespace

std::unique_ptr<UploadQueue> Backend::make_upload_queue(size_t /*bytes*/) {
  return std::make_unique<DirectUploadQueue>(*this);
}

std::unique_ptr<DownloadQueue> Backend::make_download_queue(size_t bytes) {
  return std::make_unique<DirectDownloadQueue>(*this, bytes);
}

}  // namespace passl
