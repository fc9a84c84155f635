#include "jobs/training/layout/memory_fit.h"

#include <algorithm>
#include <cstring>

#include "backends/host_backend.h"
#include "core/graph/groups.h"
#include "core/support/error.h"
#include "core/support/text.h"

namespace passl {
namespace {

constexpr const char* kFitPurpose = "the choice of micro_batch_size";

/// A back end that prepares no kernels. Preparing them is slow, and adds only their workspaces to a
/// plan's memory, so the search for a size does without them until its last round.
class SizingBackend final : public HostBackend {
 public:
  explicit SizingBackend(const Backend& real) : runs_ahead_(real.runs_ahead()) {}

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
  std::vector<StageSize> stages{};  // one for each config that this process planned

  /// Estimates the micro-batch that would need `limit` bytes. Activations grow in proportion to the
  /// micro-batch, and the rest hardly grows at all.
  int64_t images_within(int64_t limit) const {
    const auto for_activations = static_cast<double>(limit - (bytes - activation_bytes));
    return static_cast<int64_t>(static_cast<double>(images) * for_activations /
                                static_cast<double>(activation_bytes));
  }
};

/// Plans the step at the sizes that it is asked for. Its functions are collectives. They branch
/// only on numbers that have been reduced over the ranks, so all ranks try the same sizes.
class SizeSearch {
 public:
  SizeSearch(const Recipe& recipe, Backend& backend, ProcessGroup& process_group,
             const std::vector<ParallelConfig>& configs)
      : recipe_(recipe), backend_(backend), process_group_(process_group), configs_(configs) {}

  Recompute recompute() const { return recompute_; }

  /// Resolves `recompute: auto`. A GPU recomputes only if micro-batches of `size` would not fit
  /// otherwise. A host shares its memory with other programs, so it also recomputes as soon as the
  /// activations are large.
  void choose_recompute(int64_t size, int64_t limit) {
    constexpr int64_t kLargeBytes = 1'000'000'000;
    recompute_ = recipe_.layout.recompute.value_or(Recompute::none);
    if (recipe_.layout.recompute) return;
    SizingBackend sizing(backend_);
    const SizedPlan plain = plan_on(sizing, size);
    if (plain.bytes > limit || (!backend_.runs_ahead() && plain.activation_bytes > kLargeBytes))
      recompute_ = Recompute::norms;
  }

  /// Plans micro-batches of at most `size` images. A size of 0 means all of a rank's images.
  SizedPlan plan_at(int64_t size) const { return plan_on(backend_, size); }

  /// Plans the largest micro-batch up to `size` that fits `limit`, or else the smallest there is.
  SizedPlan largest_within(int64_t size, int64_t limit) const {
    SizingBackend sizing(backend_);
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
      SizedPlan sized = plan_at(size);
      if (sized.bytes <= limit || sized.images <= smallest) return sized;
      size = std::clamp(sized.images_within(limit), smallest, sized.images - 1);
    }
  }

 private:
  SizedPlan plan_on(Backend& backend, int64_t size) const {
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
  size_t host_bytes(const StepPlan& plan) const {
    constexpr size_t kProgramBytes = size_t{150} << 20U;
    const size_t view = recipe_.training.backbone.input_type(plan.partition().own().images).bytes();
    size_t bytes = 3 * plan.view_count() * view + kProgramBytes;
    for (const Variable* variable : plan.variables().global())
      bytes += is_state(variable->region) ? variable->type.bytes() : 0;
    return bytes;
  }

  const Recipe& recipe_;
  Backend& backend_;
  ProcessGroup& process_group_;
  const std::vector<ParallelConfig>& configs_;
  Recompute recompute_ = Recompute::none;
};

void check_partition(const Recipe& recipe, const BatchPartition& partition) {
  const Groups& batch = partition.batch;
  if (batch.images < partition.ranks || partition.smallest_part() == 0) {
    reject("batch_size {} in {} batch-norm groups leaves some of the {} ranks no image. Use fewer.",
           batch.images, batch.count, partition.ranks);
  }
  const int64_t given = recipe.layout.micro_batch_size;
  const int64_t smallest = partition.smallest_micro_batch();
  if (given > 0 && given < smallest) {
    reject(
        "micro_batch_size is {}, but a batch-norm group of {} images must be in memory at once, "
        "which is {} on one rank. Raise it to {}, or lower bn_group_size.",
        given, batch.size(0), smallest, smallest);
  }
}

/// The bytes that a step may use. Both numbers are the smallest over all ranks.
struct StepBudget {
  int64_t limit = 0;   // a plan that needs more is refused
  int64_t target = 0;  // what `auto` fits the step to; at most the limit
};

StepBudget agree_on_budget(const Recipe& recipe, const Backend& backend,
                           ProcessGroup& process_group, const ParallelConfig& config,
                           size_t reserved_bytes) {
  constexpr size_t kNcclBytes = size_t{1536} << 20U;
  const bool on_host = !backend.runs_ahead();
  size_t limit = backend.memory_limit() / (on_host ? process_group.place().size_on_node : 1);
  // NCCL takes its buffers at its first collective, which is after the step's memory is allocated.
  for (const Communicator* each : {config.communicator, config.stages.communicator}) {
    if (!on_host && each != nullptr && each->process_group().size() > 1)
      limit -= std::min(kNcclBytes, limit / 3);
  }
  // Unless the recipe sets a limit, `auto` leaves a quarter of a host to everything else.
  size_t target = on_host ? limit / 4 * 3 : limit;
  if (recipe.layout.memory_limit > 0) target = limit = std::min(limit, recipe.layout.memory_limit);
  limit -= std::min(reserved_bytes, limit / 2);
  target = std::min(target, limit);
  const auto smallest = [&](size_t own) {
    return -process_group.all_reduce_max(-static_cast<int64_t>(own), kFitPurpose);
  };
  return {.limit = smallest(limit), .target = smallest(target)};
}

/// Returns the size at which `auto` starts, where 0 means all of a rank's images. A pipeline needs
/// several micro-batches for each stage, or its stages would mostly wait for one another.
int64_t largest_micro_batch(const BatchPartition& partition, int stages) {
  constexpr int kForEachStage = 4;
  if (stages == 1) return 0;
  return std::max(partition.smallest_micro_batch(),
                  partition.part_of(0).images / (kForEachStage * stages));
}

/// A process that has planned only its own stage gathers the others' sizes. The first ranks form
/// the first pipeline, so their sizes are in the order of the stages.
std::vector<StageSize> sizes_of_all_stages(const SizedPlan& chosen, ProcessGroup& process_group) {
  const int stages = chosen.plan->stages().count();
  if (std::ssize(chosen.stages) == stages) return chosen.stages;
  const std::vector<std::byte> all =
      process_group.all_gather_bytes(std::as_bytes(std::span(chosen.stages)), kFitPurpose);
  std::vector<StageSize> sizes(stages);
  std::memcpy(sizes.data(), all.data(), stages * sizeof(StageSize));
  return sizes;
}

/// Says what would make the run fit. `best` is the nearest that any micro-batch size comes.
std::string remedy_for_memory(const SizedPlan& best, int64_t limit) {
  if (best.bytes <= limit) return fmt::format("Set micro_batch_size to {} or auto.", best.images);
  const int64_t group = best.images_within(limit * 9 / 10);
  if (group < 2) return "Lower batch_size or data.image_size, or choose a smaller backbone.";
  return fmt::format(
      "A batch-norm group must be in memory at once, and {} images of one need {}. Lower "
      "bn_group_size to {}, or share the groups among more ranks.",
      best.images, format_bytes(best.bytes), group);
}

std::string describe_shortage(const SizedPlan& chosen, int64_t limit, const SizeSearch& search,
                              const Backend& backend, ProcessGroup& process_group) {
  std::string problem =
      fmt::format("this run needs {} of memory{}, and has {}. {}", format_bytes(chosen.bytes),
                  process_group.size() > 1 ? " on a rank" : "", format_bytes(limit),
                  remedy_for_memory(search.largest_within(chosen.images, limit), limit));
  const int64_t in_use =
      process_group.all_reduce_max(static_cast<int64_t>(backend.memory_in_use()), kFitPurpose);
  if (in_use > 0) {
    problem += fmt::format(
        " Or stop the other programs that hold {} of the GPU, or choose another GPU with "
        "-o device=cuda:N.",
        format_bytes(in_use));
  }
  return problem;
}

}  // namespace

FittedPlan fit_plan(const Recipe& recipe, Backend& backend, ProcessGroup& process_group,
                    const std::vector<ParallelConfig>& configs, size_t reserved_bytes) {
  const ParallelConfig& own = configs.front();
  const BatchPartition partition{
      .batch = recipe.training.batch,
      .ranks = own.communicator != nullptr ? own.communicator->process_group().size() : 1};
  check_partition(recipe, partition);
  const StepBudget budget = agree_on_budget(recipe, backend, process_group, own, reserved_bytes);

  SizeSearch search(recipe, backend, process_group, configs);
  const int64_t given = recipe.layout.micro_batch_size;
  const int64_t size = given > 0 ? given : largest_micro_batch(partition, own.stages.count());
  search.choose_recompute(size, budget.target);
  SizedPlan chosen = given > 0 ? search.plan_at(size) : search.largest_within(size, budget.target);

  FittedPlan fitted{.memory_limit = static_cast<size_t>(budget.limit),
                    .recompute = search.recompute()};
  if (chosen.bytes > budget.limit)
    fitted.problem = describe_shortage(chosen, budget.limit, search, backend, process_group);
  fitted.stages = sizes_of_all_stages(chosen, process_group);
  fitted.plan = std::move(chosen.plan);
  return fitted;
}

}  // namespace passl
