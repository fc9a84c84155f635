#pragma once

// Communication among the processes of a run, in host memory. Tensors on devices go through a
// Communicator instead.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace passl {

/// The processes (ranks) of a run. This base class is the single-process case.
///
/// Every function that takes a `purpose` is a collective, which all ranks must call. If one never
/// does, the timeout's message names the purpose.
class ProcessGroup {
 public:
  /// Where this process stands among the ranks.
  struct Place {
    int rank = 0;
    int size = 1;
    int rank_on_node = 0;
    int size_on_node = 1;
    int sharing_cores = 1;  // the ranks, this one included, that may run on the same cores
  };

  /// Returns a description of a failure, or an empty string if there is none. It is polled from
  /// another thread, for things such as NCCL that fail asynchronously.
  using FailureCheck = std::function<std::string()>;

  virtual ~ProcessGroup() = default;

  const Place& place() const { return place_; }
  int rank() const { return place_.rank; }
  int size() const { return place_.size; }
  bool is_rank_zero() const { return rank() == 0; }

  /// Returns the bytes of all ranks, concatenated in rank order. All ranks must give the same
  /// number of bytes.
  virtual std::vector<std::byte> all_gather_bytes(std::span<const std::byte> own,
                                                  std::string_view purpose);
  /// Gives every rank the bytes of rank `from`.
  virtual void broadcast(std::span<std::byte> bytes, int from, std::string_view purpose);
  /// Returns a group of the ranks that pass the same `group`, in their present order. This process
  /// group must outlive the result. Subgroups are independent of each other only under MPI;
  /// otherwise all of them must make the same calls at the same time.
  virtual std::unique_ptr<ProcessGroup> split(int group);
  /// Returns the group of all ranks, from which this one was split.
  virtual ProcessGroup& world() { return *this; }
  std::vector<int64_t> all_gather(int64_t own, std::string_view purpose);
  std::vector<std::string> all_gather(std::string own, std::string_view purpose);
  int64_t all_reduce_max(int64_t own, std::string_view purpose);

  /// Runs `action` on every rank. If it throws an InputError on any rank, all ranks throw one with
  /// the same message.
  void run_and_share_errors(std::string_view purpose, const std::function<void()>& action);

  /// Marks this rank as waiting for the others for as long as the result lives. If that exceeds the
  /// timeout, the job is ended.
  virtual std::shared_ptr<void> waiting(std::string_view /*purpose*/) { return {}; }
  /// Polls a check for as long as the result lives, and ends the job if it reports a failure.
  virtual std::shared_ptr<void> watch(const FailureCheck& /*failure_check*/) { return {}; }
  virtual void set_timeout(double /*seconds*/) {}
  /// Sets the step, counted from 1, that error messages name.
  virtual void set_step(int64_t /*step*/) {}
  /// Ends the whole job after a failure that the other ranks do not know of. With a single process
  /// it does nothing.
  virtual void abandon(const std::string& /*reason*/) {}

 protected:
  Place place_;
};

/// A subset of a process group's ranks. It leaves timeouts and failures to the parent group.
class Subgroup : public ProcessGroup {
 public:
  Subgroup(ProcessGroup& parent, int group);

  std::vector<std::byte> all_gather_bytes(std::span<const std::byte> own,
                                          std::string_view purpose) override;
  std::shared_ptr<void> waiting(std::string_view purpose) override {
    return parent_.waiting(purpose);
  }
  std::shared_ptr<void> watch(const FailureCheck& failure_check) override {
    return parent_.watch(failure_check);
  }
  ProcessGroup& world() override { return parent_.world(); }
  void set_timeout(double seconds) override { parent_.set_timeout(seconds); }
  void set_step(int64_t step) override { parent_.set_step(step); }
  void abandon(const std::string& reason) override { parent_.abandon(reason); }

 private:
  ProcessGroup& parent_;
  std::vector<int> members_;
};

}  // namespace passl
