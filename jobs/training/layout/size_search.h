#pragma once

#include "backends/host_backend.h"
#include "jobs/training/layout/memory_fit.h"

/// Plans a step at several micro-batch sizes, to find the largest that fits a memory.
namespace passl {

/// A back end that prepares no kernels. Preparing them is slow, and adds only their workspaces to a
/// plan's memory, so the search for a size does without them until its last round.
class SizingBackend final : public HostBackend {
 public:
  explicit SizingBackend(bool runs_ahead) : runs_ahead_(runs_ahead) {}

  std::string description() const override { return "no device"; }
  Kernel prepare(const Operation& /*operation*/) override { return {}; }
  bool runs_ahead() const override { return runs_ahead_; }

 private:
  bool runs_ahead_;
};

/// The step planned at one micro-batch size. Each number is the largest over all ranks.
struct SizedPlan {
  std::unique_ptr<StepPlan> plan{};
  int64_t images = 0;  // in one micro-batch
  int64_t bytes = 0;   // in all, the activations included
  int64_t activation_bytes = 0;
  size_t sent_bytes = 0;            // in a step; the most of the configs that this process planned
  std::vector<StageSize> stages{};  // one for each config that this process planned

  /// Estimates the micro-batch that would need `limit` bytes. Activations grow in proportion to the
  /// micro-batch, and the rest hardly grows at all.
  int64_t images_within(int64_t limit) const {
    const auto for_activations = static_cast<double>(limit - (bytes - activation_bytes));
    return static_cast<int64_t>(static_cast<double>(images) * for_activations /
                                static_cast<double>(activation_bytes));
  }
};

/// Its functions are collectives. They branch only on numbers that have been reduced over the
/// ranks, so all ranks try the same sizes.
class SizeSearch {
 public:
  SizeSearch(const Recipe& recipe, Backend& backend, ProcessGroup& process_group,
             const std::vector<ParallelConfig>& configs)
      : recipe_(recipe), backend_(backend), process_group_(process_group), configs_(configs) {}

  Recompute recompute() const { return recompute_; }

  /// Resolves `recompute: auto` and `micro_batch_size: auto` for a memory of `limit` bytes, and
  /// returns the plan. It may need more, if no size fits or the recipe gives one.
  SizedPlan fit_within(int64_t limit);
  /// Plans the largest micro-batch up to `size` that fits `limit`, or else the smallest there is. A
  /// size of 0 means all of a rank's images.
  SizedPlan largest_within(int64_t size, int64_t limit) const;

 private:
  void choose_recompute(int64_t size, int64_t limit);
  SizedPlan plan_on(Backend& backend, int64_t size) const;
  size_t host_bytes(const StepPlan& plan) const;

  const Recipe& recipe_;
  Backend& backend_;
  ProcessGroup& process_group_;
  const std::vector<ParallelConfig>& configs_;
  Recompute recompute_ = Recompute::none;
};

constexpr const char* kFitPurpose = "the choice of micro_batch_size";

/// Returns how the replicas of a config divide the recipe's batch.
BatchPartition partition_among_replicas(const Recipe& recipe, const ParallelConfig& config);

/// Returns what remains of a GPU's memory once NCCL has taken its buffers. It does so at its first
/// collective, which is after the step's memory is allocated.
size_t memory_beside_nccl(size_t bytes, const ParallelConfig& config);

}  // namespace passl
