#include "core/runtime/host_transfers.h"

#include "core/support/error.h"

namespace passl {

void HostTransfers::send(const Variable& variable, std::span<const std::byte> bytes) {
  require(bytes.size() == variable.type.bytes(), "{} does not have {} bytes", variable.name,
          bytes.size());
  std::unique_ptr<UploadQueue>& queue = upload_queues_[&variable];
  if (!queue) queue = backend_.make_upload_queue(bytes.size());
  queue->send(store_.address({variable.region, variable.offset}), bytes);
}

void HostTransfers::send_loaded(const Variable& variable, std::span<const uint8_t> bytes) {
  if (variable.type.dtype != DType::f64) return send(variable, std::as_bytes(bytes));
  send(variable, encode(decode(std::as_bytes(bytes), DType::f32), DType::f64));
}

void HostTransfers::send(const Variable& scalar, double value) {
  const auto narrow = static_cast<float>(value);
  send(scalar, scalar.type.dtype == DType::f64 ? std::as_bytes(std::span(&value, 1))
                                               : std::as_bytes(std::span(&narrow, 1)));
}

void HostTransfers::request(const Variable& scalar) {
  std::unique_ptr<DownloadQueue>& queue = download_queues_[&scalar];
  if (!queue) queue = backend_.make_download_queue(scalar.type.bytes());
  queue->request(store_.address({scalar.region, scalar.offset}));
}

std::vector<double> HostTransfers::collect_all(const Variable& variable) {
  std::vector<std::byte> bytes(variable.type.bytes());
  download_queues_.at(&variable)->collect(bytes);
  return decode(bytes, variable.type.dtype);
}

double HostTransfers::collect(const Variable& scalar) {
  const auto collect_as = [&](auto value) -> double {
    download_queues_.at(&scalar)->collect(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  };
  return scalar.type.dtype == DType::f64 ? collect_as(0.0) : collect_as(0.0F);
}

}  // namespace passl
