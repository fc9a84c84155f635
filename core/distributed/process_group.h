#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace passl {

/// The processes of a run, as their hosts see one another. As it stands, it is a process group of
/// one. Whatever takes a `purpose` must be called by every rank; a message names it if one never
/// does.
class ProcessGroup {
 public:
  struct Place {
    int rank = 0;
    int size = 1;
    int rank_on_node = 0;
    int size_on_node = 1;
    int sharing_cores = 1;  // the ranks, this one included, that may run on the same cores
  };

  /// Asked from another thread about something that may fail while no one is looking at it. Returns
  /// nothing while all is well.
  using FailureCheck = std::function<std::string()>;

  virtual ~ProcessGroup() = default;

  const Place& place() const { return place_; }
  int rank() const { return place_.rank; }
  int size() const { return place_.size; }
  bool is_rank_zero() const { return rank() == 0; }

  /// Every rank's bytes, end to end. All must give the same number.
  virtual std::vector<std::byte> all_gather_bytes(std::span<const std::byte> own,
                                                  std::string_view purpose);
  /// Gives every rank the bytes of rank `from`.
  virtual void broadcast(std::span<std::byte> bytes, int from, std::string_view purpose);
  /// The ranks that give the same `group`, in their order. This process group must outlive the
  /// result. Only MPI's groups can go their own ways; with any other process group, all make their
  /// calls in step.
  virtual std::unique_ptr<ProcessGroup> split(int group);
  std::vector<int64_t> all_gather(int64_t own, std::string_view purpose);
  std::vector<std::string> all_gather(std::string own, std::string_view purpose);
  int64_t all_reduce_max(int64_t own, std::string_view purpose);

  /// Runs `action` on every rank. If it refuses its input on any, all refuse it, in the same words.
  void run_and_share_errors(std::string_view purpose, const std::function<void()>& action);

  /// While the result lives, this rank is waiting for the others. If that lasts too long, the job
  /// is ended.
  virtual std::shared_ptr<void> waiting(std::string_view /*purpose*/) { return {}; }
  /// While the result lives, a problem with `hazard` ends the job.
  virtual std::shared_ptr<void> watch(const FailureCheck& /*hazard*/) { return {}; }
  virtual void set_timeout(double /*seconds*/) {}
  /// For messages; counted from 1.
  virtual void set_step(int64_t /*step*/) {}
  /// For a failure that the other ranks do not know of. Ends the job, unless there are none.
  virtual void abandon(const std::string& /*reason*/) {}

 protected:
  Place place_;
};

/// Some of a process group's ranks. Waits and failures remain the whole process group's concern.
class Subgroup : public ProcessGroup {
 public:
  Subgroup(ProcessGroup& whole, int group);

  std::vector<std::byte> all_gather_bytes(std::span<const std::byte> own,
                                          std::string_view purpose) override;
  std::shared_ptr<void> waiting(std::string_view purpose) override {
    return whole_.waiting(purpose);
  }
  std::shared_ptr<void> watch(const FailureCheck& hazard) override { return whole_.watch(hazard); }
  void set_timeout(double seconds) override { whole_.set_timeout(seconds); }
  void set_step(int64_t step) override { whole_.set_step(step); }
  void abandon(const std::string& reason) override { whole_.abandon(reason); }

 private:
  ProcessGroup& whole_;
  std::vector<int> members_;
};

}  // namespace passl
