// The ProcessGroup of a job that an MPI launcher has started.

#include <array>
#include <cstdlib>
#include <future>

#include <sched.h>

#include "backends/mpi/watchdog.h"
#include "core/support/error.h"

namespace passl {
namespace {

/// Starts MPI under a time limit, because MPI_Init waits for ever for a process that never starts.
/// The limit comes from the environment, since no recipe has been read yet.
void start_mpi(int expected, const ProcessGroupHooks& hooks) {
  const char* setting = std::getenv("PASSL_START_TIMEOUT_S");
  const double given = setting != nullptr ? std::strtod(setting, nullptr) : 0;
  const double limit = given > 0 ? given : 300;
  std::promise<void> started;
  const std::jthread guard([&, done = started.get_future()] {
    for (mpi::RunningTime watch; watch.seconds() < limit;) {
      if (done.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready) return;
    }
    hooks.say(fmt::format(
        "error: not all of the {} ranks had started MPI after {} s. See that each runs this "
        "program, or raise PASSL_START_TIMEOUT_S.",
        expected, limit));
    std::_Exit(1);
  });
  int threading = 0;
  const int status = MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &threading);
  started.set_value();
  mpi::check(status, "MPI_Init_thread");
  if (threading != MPI_THREAD_MULTIPLE) fail("this MPI was built without MPI_THREAD_MULTIPLE");
  PASSL_MPI(MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

ProcessGroup::Place find_place() {
  ProcessGroup::Place place;
  PASSL_MPI(MPI_Comm_rank, MPI_COMM_WORLD, &place.rank);
  PASSL_MPI(MPI_Comm_size, MPI_COMM_WORLD, &place.size);
  MPI_Comm node{};
  PASSL_MPI(MPI_Comm_split_type, MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  PASSL_MPI(MPI_Comm_rank, node, &place.rank_on_node);
  PASSL_MPI(MPI_Comm_size, node, &place.size_on_node);

  cpu_set_t own{};
  sched_getaffinity(0, sizeof own, &own);
  std::vector<cpu_set_t> all(place.size_on_node);
  PASSL_MPI(MPI_Allgather, &own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, node);
  PASSL_MPI(MPI_Comm_free, &node);
  place.sharing_cores = 0;
  for (const cpu_set_t& other : all) place.sharing_cores += CPU_EQUAL(&own, &other) ? 1 : 0;
  return place;
}

struct HasChannel {
  mpi::Channel channel;
};

/// Implements the collectives of a process group on an MPI communicator of its own.
template <class Base>
class OnChannel : public Base, public HasChannel {
 public:
  template <class... Rest>
  OnChannel(MPI_Comm among, int group, Rest&&... rest)
      : Base(std::forward<Rest>(rest)...), HasChannel{mpi::Channel(among, group)} {}

  std::vector<std::byte> all_gather_bytes(std::span<const std::byte> own,
                                          std::string_view purpose) override {
    const auto wait = this->waiting(purpose);
    std::vector<std::byte> all(own.size() * this->size());
    const auto count = static_cast<int>(own.size());
    channel.barrier();
    PASSL_MPI(MPI_Allgather, own.data(), count, MPI_BYTE, all.data(), count, MPI_BYTE,
              channel.get());
    return all;
  }

  void broadcast(std::span<std::byte> bytes, int from, std::string_view purpose) override {
    const auto wait = this->waiting(purpose);
    channel.barrier();
    mpi::in_pieces(bytes, [&](std::byte* piece, int count) {
      PASSL_MPI(MPI_Bcast, piece, count, MPI_BYTE, from, channel.get());
    });
  }

  std::unique_ptr<ProcessGroup> split(int group) override {
    return std::make_unique<OnChannel<Subgroup>>(channel.get(), group, *this, group);
  }
};

class MpiProcessGroup final : public OnChannel<ProcessGroup> {
 public:
  explicit MpiProcessGroup(const ProcessGroupHooks& hooks) : OnChannel(MPI_COMM_WORLD, 0) {
    place_ = find_place();
    watchdog_ = std::make_unique<mpi::Watchdog>(rank(), size(), hooks);
  }

  /// One rank's exit can end them all, so none leaves before every one has finished.
  ~MpiProcessGroup() override {
    try {
      channel.barrier();
    } catch (const std::runtime_error& error) {
      watchdog_->end_job(error.what());
    }
    watchdog_.reset();
    MPI_Finalize();
  }

  std::shared_ptr<void> waiting(std::string_view purpose) override {
    return watchdog_->waiting(purpose);
  }
  std::shared_ptr<void> watch(const FailureCheck& failure_check) override {
    return watchdog_->watch(failure_check);
  }
  void set_timeout(double seconds) override { watchdog_->timeout = seconds; }
  void set_step(int64_t step) override { watchdog_->step = step; }
  void abandon(const std::string& reason) override { watchdog_->end_job(reason); }

 private:
  std::unique_ptr<mpi::Watchdog> watchdog_;
};

}  // namespace

MPI_Comm mpi::ranks_of(const ProcessGroup& process_group) {
  return dynamic_cast<const HasChannel&>(process_group).channel.get();
}

std::unique_ptr<ProcessGroup> join_process_group(const ProcessGroupHooks& hooks) {
  const int expected = launched_ranks();
  if (expected == 1) return std::make_unique<ProcessGroup>();
  start_mpi(expected, hooks);
  auto process_group = std::make_unique<MpiProcessGroup>(hooks);
  if (process_group->size() != expected) {
    reject(
        "the launcher has started {} processes, but MPI sees {}. Use the mpirun of the MPI that "
        "this program was built with, or srun --mpi=pmix.",
        expected, process_group->size());
  }
  return process_group;
}

}  // namespace passl
