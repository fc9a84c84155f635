#include "jobs/training/setup/memory_fit.h"

#include <algorithm>
#include <cstring>

#include "backends/host_backend.h"
#include "core/support/error.h"
#include "core/support/text.h"

namespace passl {
namespace {

constexpr const char* kPurpose = "the choice of micro_batch_size";

/// Plans a step without its kernels, whose preparation is slow and adds only their workspaces.
class Sizer final : public HostBackend {
 public:
  explicit Sizer(const Backend& real) : runs_ahead_(real.runs_ahead()) {}

  std::string description() const override { return "no device"; }
  Kernel prepare(const Operation& /*operation*/) override { return {}; }
  bool runs_ahead() const override { return runs_ahead_; }

 private:
  bool runs_ahead_;
};

/// One micro-batch size, and what it costs on the rank where that is most.
struct Attempt {
  std::unique_ptr<Trainer> trainer;
  int64_t images;
  int64_t bytes;
  int64_t activation_bytes;
  std::vector<StageSize> stages{};  // of the divisions planned here

  /// Activations grow in step with the micro-batch, and the rest hardly at all.
  int64_t images_within(int64_t limit) const {
    const auto room = static_cast<double>(limit - (bytes - activation_bytes));
    return static_cast<int64_t>(static_cast<double>(images) * room /
                                static_cast<double>(activation_bytes));
  }
};

class Fitter {
 public:
  Fitter(const Recipe& recipe, ProcessGroup& process_group,
         const std::vector<ParallelConfig>& divisions)
      : recipe_(recipe), process_group_(process_group), divisions_(divisions) {}

  Recompute recompute() const { return recompute_; }

  /// Unless the recipe says: on a card, if the activations would not fit otherwise, and in a host's
  /// memory, which others share, as soon as they are large.
  void choose_recompute(Backend& backend, int64_t size, int64_t limit) {
    constexpr int64_t kLarge = 1'000'000'000;
    recompute_ = recipe_.recompute.value_or(Recompute::none);
    if (recipe_.recompute) return;
    Sizer sizer(backend);
    const Attempt plain = attempt(sizer, size);
    if (plain.bytes > limit || (!backend.runs_ahead() && plain.activation_bytes > kLarge))
      recompute_ = Recompute::norms;
  }

  Attempt attempt(Backend& backend, int64_t size) const {
    Attempt made{nullptr, 0, 0, 0};
    for (ParallelConfig parallel_config : divisions_) {
      parallel_config.micro_batch_size = size;
      parallel_config.recompute = recompute_;
      auto trainer = std::make_unique<Trainer>(recipe_.training, backend, parallel_config);
      const BatchPartition& layout = trainer->partition();
      made.images = layout.micro_batches_of(layout.rank).front().images;
      made.bytes = std::max<int64_t>(
          made.bytes, trainer->memory_bytes() + (backend.runs_ahead() ? 0 : host_bytes(*trainer)));
      made.activation_bytes = std::max<int64_t>(made.activation_bytes, trainer->activation_bytes());
      made.stages.push_back({trainer->variables().total_bytes(), trainer->activation_bytes()});
      if (!made.trainer) made.trainer = std::move(trainer);
    }
    for (int64_t* own : {&made.images, &made.bytes, &made.activation_bytes})
      *own = process_group_.all_reduce_max(*own, kPurpose);
    return made;
  }

  /// The largest micro-batch up to `size` that fits; failing that, the smallest there is.
  Attempt largest_within(Backend& backend, int64_t size, int64_t limit) const {
    Sizer sizer(backend);
    const Attempt whole = attempt(sizer, size);
    const int64_t unit = whole.trainer->partition().smallest_micro_batch();
    size = whole.images;
    if (whole.bytes > limit) {
      int64_t fits = 1;
      for (int64_t too_many = ceil_div(whole.images, unit); too_many - fits > 1;) {
        const int64_t groups = (fits + too_many) / 2;
        (attempt(sizer, groups * unit).bytes <= limit ? fits : too_many) = groups;
      }
      size = fits * unit;
    }
    for (;;) {  // now with the kernels' workspaces
      Attempt made = attempt(backend, size);
      if (made.bytes <= limit || made.images <= unit) return made;
      size = std::clamp(made.images_within(limit), unit, made.images - 1);
    }
  }

 private:
  /// What shares a host's memory with the step: the loader's batches, the copy of the state that is
  /// being saved, and the program itself.
  size_t host_bytes(const Trainer& trainer) const {
    const size_t view =
        recipe_.training.backbone.input_type(trainer.partition().own().images).bytes();
    size_t bytes = 3 * trainer.view_count() * view + (size_t{150} << 20U);
    for (const Variable* variable : trainer.variables().whole())
      bytes += is_state(variable->region) ? variable->type.bytes() : 0;
    return bytes;
  }

  const Recipe& recipe_;
  ProcessGroup& process_group_;
  const std::vector<ParallelConfig>& divisions_;
  Recompute recompute_ = Recompute::none;
};

void check_layout(const Recipe& recipe, const BatchPartition& layout) {
  const Groups& batch = layout.batch;
  if (batch.images < layout.ranks || layout.smallest_part() == 0) {
    reject("batch_size {} in {} batch-norm groups leaves some of the {} ranks no image. Use fewer.",
           batch.images, batch.count, layout.ranks);
  }
  const int64_t smallest = layout.smallest_micro_batch();
  if (recipe.micro_batch_size > 0 && recipe.micro_batch_size < smallest) {
    reject(
        "micro_batch_size is {}, but a batch-norm group of {} images must be in memory at once, "
        "which is {} on one rank. Raise it to {}, or lower bn_group_size.",
        recipe.micro_batch_size, batch.size(0), smallest, smallest);
  }
}

/// The largest that `auto` takes. A pipeline needs several micro-batches for each stage to be busy.
int64_t largest_micro_batch(const BatchPartition& layout, int stages) {
  constexpr int kForEachStage = 4;
  if (stages == 1) return 0;
  return std::max(layout.smallest_micro_batch(),
                  layout.part_of(0).images / (kForEachStage * stages));
}

std::vector<StageSize> all_stages(const Attempt& chosen, ProcessGroup& process_group) {
  const int stages = chosen.trainer->stages().count();
  if (std::ssize(chosen.stages) == stages) return chosen.stages;
  const std::vector<std::byte> all =
      process_group.all_gather_bytes(std::as_bytes(std::span(chosen.stages)), kPurpose);
  std::vector<StageSize> sizes(stages);
  std::memcpy(sizes.data(), all.data(), stages * sizeof(StageSize));
  return sizes;
}

std::string remedy(const Attempt& best, int64_t limit) {
  if (best.bytes <= limit) return fmt::format("Set micro_batch_size to {} or auto.", best.images);
  const int64_t group = best.images_within(limit * 9 / 10);
  if (group < 2) return "Lower batch_size or data.image_size, or choose a smaller backbone.";
  return fmt::format(
      "A batch-norm group must be in memory at once, and {} images of one need {}. Lower "
      "bn_group_size to {}, or share the groups among more ranks.",
      best.images, format_bytes(best.bytes), group);
}

}  // namespace

FittedTrainer fit_trainer(const Recipe& recipe, Backend& backend, ProcessGroup& process_group,
                          Communicator* communicator, size_t reserved_bytes) {
  return fit_trainer(recipe, backend, process_group, {{0, communicator, recipe.shards_optimizer}},
                     reserved_bytes);
}

FittedTrainer fit_trainer(const Recipe& recipe, Backend& backend, ProcessGroup& process_group,
                          const std::vector<ParallelConfig>& divisions, size_t reserved_bytes) {
  const ParallelConfig& own = divisions.front();
  const BatchPartition layout{recipe.training.batch, own.communicator != nullptr
                                                         ? own.communicator->process_group().size()
                                                         : 1};
  check_layout(recipe, layout);
  const bool on_host = !backend.runs_ahead();
  size_t own_limit = backend.memory_limit() / (on_host ? process_group.place().size_on_node : 1);
  // NCCL takes its buffers at its first collective, which is after the step's memory is allocated.
  for (const Communicator* each : {own.communicator, own.stages.communicator}) {
    if (!on_host && each != nullptr && each->process_group().size() > 1)
      own_limit -= std::min(size_t{1536} << 20U, own_limit / 3);
  }
  // Unless it is told what it may have, `auto` leaves a quarter of a machine to everything else.
  size_t own_aim = on_host ? own_limit / 4 * 3 : own_limit;
  if (recipe.memory_limit > 0) own_aim = own_limit = std::min(own_limit, recipe.memory_limit);
  own_limit -= std::min(reserved_bytes, own_limit / 2);
  own_aim = std::min(own_aim, own_limit);
  const int64_t limit = -process_group.all_reduce_max(-static_cast<int64_t>(own_limit), kPurpose);
  const int64_t aim = -process_group.all_reduce_max(-static_cast<int64_t>(own_aim), kPurpose);

  Fitter fitter(recipe, process_group, divisions);
  const bool is_given = recipe.micro_batch_size > 0;
  const int64_t size =
      is_given ? recipe.micro_batch_size : largest_micro_batch(layout, own.stages.count());
  fitter.choose_recompute(backend, size, aim);
  Attempt chosen =
      is_given ? fitter.attempt(backend, size) : fitter.largest_within(backend, size, aim);
  std::string problem;
  if (chosen.bytes > limit) {
    problem =
        fmt::format("this run needs {} of memory{}, and has {}. {}", format_bytes(chosen.bytes),
                    process_group.size() > 1 ? " on a rank" : "", format_bytes(limit),
                    remedy(fitter.largest_within(backend, chosen.images, limit), limit));
    if (const int64_t in_use =
            process_group.all_reduce_max(static_cast<int64_t>(backend.memory_in_use()), kPurpose)) {
      problem += fmt::format(
          " Or stop the other programs that hold {} of the card, or choose another card with "
          "-o device=cuda:N.",
          format_bytes(in_use));
    }
  }
  const std::vector<StageSize> stages = all_stages(chosen, process_group);
  return {std::move(chosen.trainer), static_cast<size_t>(limit), problem, stages,
          fitter.recompute()};
}

}  // namespace passl
