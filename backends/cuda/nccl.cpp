// Collectives and point-to-point transfers between GPUs, over NCCL.

#include <algorithm>
#include <cstring>
#include <map>

#include <nccl.h>

#include "backends/cuda/backend.h"
#include "backends/gpu.h"
#include "core/operations/collective.h"
#include "core/support/error.h"

#define PASSL_NCCL(function, ...) check(PASSL_FUNCTION(nccl(), function)(__VA_ARGS__), #function)

namespace passl {
namespace cuda {

const Library& nccl() {
  static const Library library({.file = fmt::format("libnccl.so.{}", NCCL_MAJOR),
                                .package = for_this_cuda("nvidia-nccl"),
                                .built_with = PASSL_NCCL_LIBRARY});
  return library;
}

namespace {

std::string explain(ncclResult_t status) {
  return fmt::format("{} ({}). NCCL_DEBUG=INFO shows more",
                     PASSL_FUNCTION(nccl(), ncclGetErrorString)(status),
                     PASSL_FUNCTION(nccl(), ncclGetLastError)(nullptr));
}

void check(ncclResult_t status, const char* call) {
  if (status != ncclSuccess) fail("{} failed: {}", call, explain(status));
}

ncclDataType_t type_of(DType dtype) {
  if (dtype == DType::f32) return ncclFloat32;
  return size_of(dtype) == 2 ? ncclFloat16 : ncclUint8;  // these types are never summed
}

ncclComm_t connect(ProcessGroup& process_group) {
  ncclUniqueId id{};
  if (process_group.is_rank_zero()) PASSL_NCCL(ncclGetUniqueId, &id);
  const auto all =
      process_group.all_gather_bytes(std::as_bytes(std::span(&id, 1)), "the start of NCCL");
  std::memcpy(&id, all.data(), sizeof id);
  const auto wait = process_group.waiting("the start of NCCL");
  ncclComm_t communicator = nullptr;
  PASSL_NCCL(ncclCommInitRank, &communicator, process_group.size(), id, process_group.rank());
  return communicator;
}

/// All collectives go to one stream, so they run in the same order on every GPU. Events order that
/// stream against the compute stream, and make it part of any graph that is being captured.
///
/// A failure ends the process without calling ncclCommAbort. That call never returns while a graph
/// holds a collective, and it lets the other ranks finish the step on stale numbers.
class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(ProcessGroup& process_group, const Device& device)
      : Communicator(process_group),
        index_(device.index),
        compute_(device.stream),
        stream_(make_stream(/*high_priority=*/true)),
        ranks_(connect(process_group)) {
    watch_ = process_group.watch([this] { return problem(); });
  }

  /// Graphs that hold collectives must have been destroyed first.
  ~NcclCommunicator() override {
    watch_.reset();
    const DeviceGuard guard(index_);
    const auto wait = process_group().waiting("the end of NCCL");
    const ncclResult_t status = PASSL_FUNCTION(nccl(), ncclCommDestroy)(ranks_);
    if (status != ncclSuccess) report_failed_release("NCCL", explain(status).c_str());
  }

  void start(const op::Collective& op, DType dtype, const std::byte* in, std::byte* out) override {
    const DeviceGuard guard(index_);
    ready_.set(compute_);
    ready_.hold(stream_.get());
    const bool is_even = std::ranges::count(op.counts, op.counts[0]) == std::ssize(op.counts);
    const ncclDataType_t type = type_of(dtype);
    if (op.kind == op::Collective::all_reduce) {
      PASSL_NCCL(ncclAllReduce, in, out, op.counts[0], type, ncclSum, ranks_, stream_.get());
    } else if (op.kind == op::Collective::all_gather && is_even) {
      PASSL_NCCL(ncclAllGather, in, out, op.counts[0], type, ranks_, stream_.get());
    } else if (op.kind == op::Collective::reduce_scatter && is_even) {
      PASSL_NCCL(ncclReduceScatter, in, out, op.counts[0], type, ncclSum, ranks_, stream_.get());
    } else {
      PASSL_NCCL(ncclGroupStart, );
      rank_by_rank(op, dtype, in, out);
      PASSL_NCCL(ncclGroupEnd, );
    }
  }

  void finish() override {
    const DeviceGuard guard(index_);
    done_.set(stream_.get());
    done_.hold(compute_);
  }

  void start_transfer(const Transfer& transfer) override {
    const DeviceGuard guard(index_);
    ready_.set(compute_);
    ready_.hold(stream_.get());
    const auto [way, peer, memory, bytes] = transfer;
    if (way == Transfer::send) {
      PASSL_NCCL(ncclSend, memory, bytes, ncclUint8, peer, ranks_, stream_.get());
    } else {
      PASSL_NCCL(ncclRecv, memory, bytes, ncclUint8, peer, ranks_, stream_.get());
    }
    transferred_[memory].set(stream_.get());
  }

  void finish_transfer(const std::byte* memory) override {
    const DeviceGuard guard(index_);
    transferred_[memory].hold(compute_);
  }

 private:
  /// NCCL has no collectives with unequal parts, so this makes one call for each rank. The caller
  /// groups the calls, which makes them run as one.
  void rank_by_rank(const op::Collective& op, DType dtype, const std::byte* in, std::byte* out) {
    const ncclDataType_t type = type_of(dtype);
    cudaStream_t stream = stream_.get();
    size_t at = 0;
    size_t received_at = 0;
    for (int rank = 0; rank < process_group().size(); ++rank) {
      const int64_t count = op.counts[rank];
      const bool is_own = rank == process_group().rank();
      if (op.kind == op::Collective::all_to_all) {
        if (count > 0) PASSL_NCCL(ncclSend, in + at, count, type, rank, ranks_, stream);
        if (op.received[rank] > 0) {
          PASSL_NCCL(ncclRecv, out + received_at, op.received[rank], type, rank, ranks_, stream);
        }
        received_at += op.received[rank] * size_of(dtype);
      } else if (count > 0 && op.kind == op::Collective::all_gather) {
        PASSL_NCCL(ncclBroadcast, is_own ? in : out + at, out + at, count, type, rank, ranks_,
                   stream);
      } else if (count > 0) {
        // Only the root's result is written, but NCCL may check the others' addresses.
        void* result = is_own ? out : const_cast<std::byte*>(in + at);
        PASSL_NCCL(ncclReduce, in + at, result, count, type, ncclSum, rank, ranks_, stream);
      }
      at += count * size_of(dtype);
    }
  }

  std::string problem() const {
    ncclResult_t found = ncclSuccess;
    const ncclResult_t status = PASSL_FUNCTION(nccl(), ncclCommGetAsyncError)(ranks_, &found);
    if (status != ncclSuccess) found = status;
    if (found == ncclSuccess || found == ncclInProgress) return "";
    return "NCCL has failed: " + explain(found);
  }

  int index_;
  cudaStream_t compute_;
  Owned<cudaStream_t> stream_;
  Event ready_;
  Event done_;
  std::map<const std::byte*, Event> transferred_;
  ncclComm_t ranks_;
  std::shared_ptr<void> watch_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Communicator> make_nccl_communicator(ProcessGroup& process_group,
                                                     Backend& backend) {
  process_group.run_and_share_errors("loading NCCL", [] {
    const std::string& obstacle = cuda::nccl().obstacle();
    if (!obstacle.empty()) reject("several GPUs need NCCL: {}.", obstacle);
  });
  const cuda::Device& device = dynamic_cast<cuda::CudaBackend&>(backend).device();
  const cuda::DeviceGuard guard(device.index);
  return std::make_unique<cuda::NcclCommunicator>(process_group, device);
}

std::string nccl_version() {
  return fmt::format("NCCL {}.{}.{}", NCCL_MAJOR, NCCL_MINOR, NCCL_PATCH);
}

}  // namespace passl
