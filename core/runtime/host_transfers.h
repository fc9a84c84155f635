#pragma once

// Asynchronous copies between the host and the variables of a Store.

#include <map>

#include "core/runtime/store.h"

namespace passl {

/// Writes and reads a store's variables at every step, without making the host wait for the device.
/// The first use of a variable allocates the buffers that it needs.
class HostTransfers {
 public:
  HostTransfers(Backend& backend, const Store& store) : backend_(backend), store_(store) {}

  void send(const Variable& variable, std::span<const std::byte> bytes);
  /// Sends an array of a Batch. Its floats are always fp32, and are widened if the variable is
  /// fp64.
  void send_loaded(const Variable& variable, std::span<const uint8_t> bytes);

  /// Waits for the oldest `request` for a variable of any size, and returns its values.
  std::vector<double> collect_all(const Variable& variable);

  // Sends a scalar of the master type.
  void send(const Variable& scalar, double value);
  /// Starts reading the value that a variable will have after the kernels launched so far.
  void request(const Variable& scalar);
  /// Waits for the oldest `request` for a scalar of the master type, and returns its value.
  double collect(const Variable& scalar);

 private:
  Backend& backend_;
  const Store& store_;
  std::map<const Variable*, std::unique_ptr<UploadQueue>> upload_queues_;
  std::map<const Variable*, std::unique_ptr<DownloadQueue>> download_queues_;
};

}  // namespace passl
