#include "tests/checks/local_ranks.h"

#include <algorithm>
#include <cstdio>
#include <future>

#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/support/error.h"

namespace passl::test {
namespace {

/// Memory that threads and forked processes share alike.
class Board {
 public:
  explicit Board(int ranks)
      : memory_(static_cast<std::byte*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                                             MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    if (memory_ == MAP_FAILED) fail("cannot map shared memory");
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(barrier(), &shared, ranks);
  }
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  ~Board() { munmap(memory_, kBytes); }

  void meet() const { pthread_barrier_wait(barrier()); }
  std::span<std::byte> space(size_t bytes) const {
    require(bytes <= kBytes - sizeof(pthread_barrier_t), "too much to gather");
    return {memory_ + sizeof(pthread_barrier_t), bytes};
  }

 private:
  static constexpr size_t kBytes = size_t{256} << 20U;

  pthread_barrier_t* barrier() const { return reinterpret_cast<pthread_barrier_t*>(memory_); }

  std::byte* memory_;
};

class LocalProcessGroup final : public ProcessGroup {
 public:
  LocalProcessGroup(const Board& board, int rank, int size) : board_(board) {
    place_ = {rank, size, rank, size, size};
  }

  std::vector<std::byte> all_gather_bytes(std::span<const std::byte> own,
                                          std::string_view /*purpose*/) override {
    const std::span<std::byte> all = board_.space(own.size() * size());
    std::ranges::copy(own, all.begin() + own.size() * rank());
    board_.meet();
    std::vector<std::byte> copy(all.begin(), all.end());
    board_.meet();
    return copy;
  }

 private:
  const Board& board_;
};

bool run_rank(const Board& board, int rank, int ranks, const RankBody& body) {
  LocalProcessGroup process_group(board, rank, ranks);
  try {
    return body(process_group);
  } catch (const std::exception& error) {
    fmt::print("error on rank {}: {}\n", rank, error.what());
    return false;
  }
}

}  // namespace

bool run_as_threads(int ranks, const RankBody& body) {
  const Board board(ranks);
  std::vector<std::future<bool>> results(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    results[rank] =
        std::async(std::launch::async, [&, rank] { return run_rank(board, rank, ranks, body); });
  }
  return std::ranges::count(results, true, &std::future<bool>::get) == ranks;
}

bool run_as_processes(int ranks, const RankBody& body) {
  const Board board(ranks);
  std::fflush(stdout);
  for (int rank = 0; rank < ranks; ++rank) {
    if (fork() != 0) continue;
    const bool passed = run_rank(board, rank, ranks, body);
    std::fflush(stdout);
    _exit(passed ? 0 : 1);
  }
  int passed = 0;
  for (int status = 0; wait(&status) > 0;) passed += status == 0 ? 1 : 0;
  return passed == ranks;
}

}  // namespace passl::test
