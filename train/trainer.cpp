#include "train/trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace passl {

Trainer::Trainer(const TrainingSettings& settings, Backend& backend,
                 const ParallelConfig& parallel_config)
    : Trainer(std::make_unique<StepPlan>(settings, backend, parallel_config)) {}

Trainer::Trainer(std::unique_ptr<StepPlan> plan) : plan_(std::move(plan)), runner_(*plan_) {}

StepResult Trainer::step(int64_t index, const Batch& batch) {
  launch(index, batch);
  return collect();
}

void Trainer::launch(int64_t index, const Batch& batch) {
  const auto wait = runner_.watch_collectives();
  runner_.compute_gradients(index, batch);
  plan_->update_strategy().after_gradients(store());
  runner_.update_state(index, {.is_sampled = is_sampled_ && is_sampled_(index + 1)});
}

std::unique_ptr<Snapshot> Trainer::snapshot(bool is_wanted) {
  runner_.gather_optimizer_state();
  ProcessGroup* const holders =
      plan_->divides_state() ? &plan_->parallel_config().links().front()->process_group().world()
                             : nullptr;
  if (is_wanted) return std::make_unique<Snapshot>(store(), holders);
  if (holders != nullptr) Snapshot::contribute(store(), *holders);
  return nullptr;
}

// The batch statistics are declared in the order of their layers, and the loss after them, so the
// first one that is not finite shows where the trouble began.
std::string Trainer::diagnose() {
  for (const Variable* observed : variables().global(Region::batch_statistics)) {
    if (!is_held(*observed)) continue;
    if (std::ranges::all_of(store().read(observed->own_part()),
                            [](double x) { return std::isfinite(x); }))
      continue;
    if (observed == plan_->outputs().stage_loss) return "the loss";
    // The name is "batch.LAYER.STATISTIC".
    const size_t start = observed->name.find('.') + 1;
    return "the input of " + observed->name.substr(start, observed->name.rfind('.') - start);
  }
  return kFaultyGradient;
}

}  // namespace passl
