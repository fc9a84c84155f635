// Collectives and point-to-point transfers over MPI, for tensors in host memory.

#include <algorithm>
#include <climits>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "backends/mpi/calls.h"
#include "backends/ranks.h"
#include "core/operations/collective.h"
#include "core/support/error.h"

namespace passl {
namespace {

/// The lengths and offsets of each rank's part of a buffer, as the ints that MPI takes.
struct Pieces {
  explicit Pieces(const std::vector<int64_t>& counts) {
    int64_t total = 0;
    for (const int64_t count : counts) {
      starts.push_back(static_cast<int>(total));
      lengths.push_back(static_cast<int>(count));
      total += count;
    }
    if (total > INT_MAX) {
      fail(
          "{} elements are too many for one of MPI's collectives, which takes {}. Lower "
          "batch_size, or use GPUs",
          total, INT_MAX);
    }
  }

  std::vector<int> lengths;
  std::vector<int> starts;
};

MPI_Datatype type_of(DType dtype) {
  if (dtype == DType::f64) return MPI_DOUBLE;
  if (dtype == DType::f32) return MPI_FLOAT;
  return size_of(dtype) == 2 ? MPI_UINT16_T : MPI_UINT8_T;  // these types are never summed
}

/// MPI's non-blocking collectives barely advance unless they are polled, and are slower than its
/// blocking ones. Background collectives are therefore blocking calls on a thread of their own.
class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(ProcessGroup& process_group)
      : Communicator(process_group),
        channel_(mpi::ranks_of(process_group)),
        thread_([this](const std::stop_token& stop) { serve(stop); }) {}

  void start(const op::Collective& op, DType dtype, const std::byte* in, std::byte* out) override {
    if (!op.in_background) {
      finish();
      return run({.op = &op, .dtype = dtype, .in = in, .out = out});
    }
    queue({.op = &op, .dtype = dtype, .in = in, .out = out});
  }

  void start_transfer(const Transfer& transfer) override {
    queue({.op = nullptr,
           .dtype = DType::u8,
           .in = nullptr,
           .out = transfer.memory,
           .transfer = transfer});
  }

  void finish_transfer(const std::byte* memory) override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return std::ranges::count(jobs_, memory, &Job::out) == 0; });
  }

  void finish() override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return jobs_.empty(); });
  }

 private:
  struct Job {
    const op::Collective* op;  // null for a transfer
    DType dtype;
    const std::byte* in;
    std::byte* out;
    Transfer transfer{};
  };

  void queue(const Job& job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(job);
    changed_.notify_all();
  }

  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return !jobs_.empty(); })) {
      const Job job = jobs_.front();
      lock.unlock();
      run(job);
      lock.lock();
      jobs_.pop_front();
      changed_.notify_all();
    }
  }

  void run(const Job& job) {
    const std::string name =
        job.op != nullptr
            ? to_string(*job.op)
            : fmt::format("a transfer {} stage {}",
                          job.transfer.way == Transfer::send ? "to" : "from", job.transfer.peer);
    const auto wait = process_group().waiting(name);
    try {
      if (job.op == nullptr) return run_transfer(job.transfer);
      channel_.barrier();
      run_collective(job);
    } catch (const std::runtime_error& error) {
      process_group().abandon(fmt::format("in {}: {}", name, error.what()));
    }
  }

  /// The receiver first sends an empty message to say that it is ready. Both ends sleep until then,
  /// so the blocking calls spin only while they copy.
  void run_transfer(const Transfer& transfer) {
    const int peer = transfer.peer;
    const bool sends = transfer.way == Transfer::send;
    MPI_Request ready{};
    if (sends) {
      PASSL_MPI(MPI_Irecv, nullptr, 0, MPI_BYTE, peer, 0, channel_.get(), &ready);
    } else {
      PASSL_MPI(MPI_Issend, nullptr, 0, MPI_BYTE, peer, 0, channel_.get(), &ready);
    }
    mpi::wait_for(ready);
    mpi::in_pieces(std::span(transfer.memory, transfer.bytes), [&](std::byte* piece, int count) {
      if (sends) return PASSL_MPI(MPI_Send, piece, count, MPI_BYTE, peer, 1, channel_.get());
      PASSL_MPI(MPI_Recv, piece, count, MPI_BYTE, peer, 1, channel_.get(), MPI_STATUS_IGNORE);
    });
  }

  void run_collective(const Job& job) {
    const auto [op, dtype, in, out, unused] = job;
    MPI_Datatype type = type_of(dtype);
    MPI_Comm all = channel_.get();
    const Pieces pieces(op->counts);
    const int rank = process_group().rank();
    const auto offset = [&](int root) { return pieces.starts[root] * size_of(job.dtype); };
    const auto unless_at = [&](const std::byte* source, const std::byte* place) -> const void* {
      return source == place ? MPI_IN_PLACE : source;
    };

    if (op->kind == op::Collective::all_reduce) {
      PASSL_MPI(MPI_Allreduce, unless_at(in, out), out, pieces.lengths[0], type, MPI_SUM, all);
    } else if (op->kind == op::Collective::all_gather) {
      PASSL_MPI(MPI_Allgatherv, unless_at(in, out + offset(rank)), pieces.lengths[rank], type, out,
                pieces.lengths.data(), pieces.starts.data(), type, all);
    } else if (op->kind == op::Collective::all_to_all) {
      const Pieces received(op->received);
      PASSL_MPI(MPI_Alltoallv, in, pieces.lengths.data(), pieces.starts.data(), type, out,
                received.lengths.data(), received.starts.data(), type, all);
    } else {
      // Each rank's part is reduced separately, because MPI_Reduce_scatter in place would leave the
      // result at the start of the buffer.
      for (int root = 0; root < process_group().size(); ++root) {
        if (pieces.lengths[root] == 0) continue;
        const std::byte* piece = in + offset(root);
        PASSL_MPI(MPI_Reduce, root == rank ? unless_at(piece, out) : piece,
                  root == rank ? out : nullptr, pieces.lengths[root], type, MPI_SUM, root, all);
      }
    }
  }

  mpi::Channel channel_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Job> jobs_;  // the first one is running
  std::jthread thread_;   // last, so that it stops before the rest is destroyed
};

}  // namespace

std::unique_ptr<Communicator> make_mpi_communicator(ProcessGroup& process_group) {
  return std::make_unique<MpiCommunicator>(process_group);
}

}  // namespace passl
