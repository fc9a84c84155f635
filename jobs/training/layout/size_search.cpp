#include "jobs/training/layout/size_search.h"

#include <algorithm>

namespace passl {
namespace {

/// Returns the size at which `auto` starts, where 0 means all of a rank's images. A pipeline needs
/// several micro-batches for each stage, or its stages would mostly wait for one another.
int64_t largest_micro_batch(const BatchPartition& partition, int stages) {
  constexpr int kForEachStage = 4;
  if (stages == 1) return 0;
  return std::max(partition.smallest_micro_batch(),
                  partition.part_of(0).images / (kForEachStage * stages));
}

}  // namespace

SizedPlan SizeSearch::fit_within(int64_t limit) {
  const ParallelConfig& own = configs_.front();
  const int64_t given = recipe_.layout.micro_batch_size;
  const int64_t size =
      given > 0 ? given
                : largest_micro_batch(partition_among_replicas(recipe_, own), own.stages.count());
  choose_recompute(size, limit);
  return given > 0 ? plan_on(backend_, size) : largest_within(size, limit);
}

/// Resolves `recompute: auto`. A GPU recomputes only if micro-batches of `size` would not fit
/// otherwise. A host shares its memory with other programs, so it also recomputes as soon as the
/// activations are large.
void SizeSearch::choose_recompute(int64_t size, int64_t limit) {
  constexpr int64_t kLargeBytes = 1'000'000'000;
  recompute_ = recipe_.layout.recompute.value_or(Recompute::none);
  if (recipe_.layout.recompute) return;
  SizingBackend sizing(backend_.runs_ahead());
  const SizedPlan plain = plan_on(sizing, size);
  if (plain.bytes > limit || (!backend_.runs_ahead() && plain.activation_bytes > kLargeBytes))
    recompute_ = Recompute::norms;
}

SizedPlan SizeSearch::largest_within(int64_t size, int64_t limit) const {
  SizingBackend sizing(backend_.runs_ahead());
  const SizedPlan largest = plan_on(sizing, size);
  const int64_t smallest = largest.plan->partition().smallest_micro_batch();
  size = largest.images;
  if (largest.bytes > limit) {  // bisect on the number of batch-norm groups
    int64_t fits = 1;
    for (int64_t too_many = ceil_div(largest.images, smallest); too_many - fits > 1;) {
      const int64_t groups = (fits + too_many) / 2;
      (plan_on(sizing, groups * smallest).bytes <= limit ? fits : too_many) = groups;
    }
    size = fits * smallest;
  }
  for (;;) {  // the real kernels add workspaces, which may force a smaller size
    SizedPlan sized = plan_on(backend_, size);
    if (sized.bytes <= limit || sized.images <= smallest) return sized;
    size = std::clamp(sized.images_within(limit), smallest, sized.images - 1);
  }
}

SizedPlan SizeSearch::plan_on(Backend& backend, int64_t size) const {
  SizedPlan sized;
  for (ParallelConfig config : configs_) {
    config.micro_batch_size = size;
    config.recompute = recompute_;
    auto plan = std::make_unique<StepPlan>(recipe_.training, backend, config);
    const BatchPartition& partition = plan->partition();
    const size_t bytes = plan->memory_bytes() + (backend.runs_ahead() ? 0 : host_bytes(*plan));
    sized.images = partition.micro_batches_of(partition.rank).front().images;
    sized.bytes = std::max(sized.bytes, static_cast<int64_t>(bytes));
    sized.activation_bytes =
        std::max(sized.activation_bytes, static_cast<int64_t>(plan->activation_bytes()));
    sized.sent_bytes = std::max(sized.sent_bytes, plan->sent_bytes());
    sized.stages.push_back({.state_bytes = plan->variables().total_bytes(),
                            .activation_bytes = plan->activation_bytes()});
    if (!sized.plan) sized.plan = std::move(plan);
  }
  for (int64_t* own : {&sized.images, &sized.bytes, &sized.activation_bytes})
    *own = process_group_.all_reduce_max(*own, kFitPurpose);
  return sized;
}

/// Estimates what shares a host's memory with the step: three of the loader's batches, the
/// program itself, and the copy of the state that is being saved.
size_t SizeSearch::host_bytes(const StepPlan& plan) const {
  constexpr size_t kProgramBytes = size_t{150} << 20U;
  const size_t view = recipe_.training.backbone.input_type(plan.partition().own().images).bytes();
  size_t bytes = 3 * plan.view_count() * view + kProgramBytes;
  for (const Variable* variable : plan.variables().global())
    bytes += is_state(variable->region) ? variable->type.bytes() : 0;
  return bytes;
}

BatchPartition partition_among_replicas(const Recipe& recipe, const ParallelConfig& config) {
  return {
      .batch = recipe.training.batch,
      .ranks = config.communicator != nullptr ? config.communicator->process_group().size() : 1};
}

size_t memory_beside_nccl(size_t bytes, const ParallelConfig& config) {
  constexpr size_t kEach = size_t{1536} << 20U;
  for (size_t links = config.links().size(); links > 0; --links)
    bytes -= std::min(kEach, bytes / 3);
  return bytes;
}

}  // namespace passl
