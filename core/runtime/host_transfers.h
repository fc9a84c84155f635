#pragma once

#include <map>

#include "core/runtime/store.h"

namespace passl {

/// Writes and reads a store's variables at every step, without waiting for the device. A variable's
/// first use makes the buffers that it needs.
class HostTransfers {
 public:
  HostTransfers(Backend& backend, const Store& store) : backend_(backend), store_(store) {}

  void send(const Variable& variable, std::span<const std::byte> bytes);
  /// From a Batch, whose floats are fp32 even where the variable is fp64.
  void send_loaded(const Variable& variable, std::span<const uint8_t> bytes);

  /// Answers the oldest request for a variable of any size.
  std::vector<double> collect_all(const Variable& variable);

  // For scalars of the master type.
  void send(const Variable& scalar, double value);
  void request(const Variable& scalar);
  /// Answers the oldest request for it.
  double collect(const Variable& scalar);

 private:
  Backend& backend_;
  const Store& store_;
  std::map<const Variable*, std::unique_ptr<UploadQueue>> upload_queues_;
  std::map<const Variable*, std::unique_ptr<DownloadQueue>> download_queues_;
};

}  // namespace passl
