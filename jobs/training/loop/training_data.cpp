#include "jobs/training/loop/training_data.h"

#include <fmt/core.h>

#include "core/support/random.h"
#include "jobs/datasets/recipe_data.h"
#include "jobs/launch/failures.h"
#include "jobs/output/console.h"

namespace passl {
namespace {

/// Stands in for the loader on a later pipeline stage, whose input comes from the stage before.
class EmptyBatches final : public BatchSource {
 public:
  const Batch& next() override { return batch_; }

 private:
  Batch batch_;
};

}  // namespace

std::unique_ptr<BatchSource> TrainingData::open_batches(int64_t first_step) {
  const RunSetup& setup = context_.setup;
  if (context_.trainer.plan().wants_labels()) labels_ = training_labels(*setup.dataset);
  if (context_.trainer.stages().own() > 0) return std::make_unique<EmptyBatches>();
  const DataSettings& data = setup.recipe.data;
  cached_ = cached_as_asked(setup.dataset, setup.recipe);
  tally_ = std::make_unique<Tally>(*cached_, data.augment.pixels());
  return std::make_unique<Loader>(
      training_batches(*tally_, data.augment, sampling_from(first_step), unreadable_.own()),
      data.loader_threads);
}

Sampling TrainingData::sampling_from(int64_t first_step) const {
  const Recipe& recipe = context_.recipe();
  const StepPlan& plan = context_.trainer.plan();
  const BatchSlice rows = plan.partition().own();
  // Asynchronous trainers each take whole batches, so each needs its own order of the data.
  const int trainer = context_.async_trainer;
  return {.seed = trainer == 0 ? recipe.seed : Random(recipe.seed).at("trainer").at(trainer).bits(),
          .batch_size = recipe.training.batch.images,
          .views = plan.view_count(),
          .first_step = first_step,
          .end_step = recipe.end_step,
          .first_row = rows.first,
          .rows = rows.images,
          .with_boxes = plan.wants_boxes(),
          .labels = labels_,
          .defers_color_augments = !recipe.training.color_augments.empty(),
          .balances_classes = recipe.data.labels.are_balanced && !labels_.empty()};
}

bool TrainingData::has_too_many_unreadable() const {
  return unreadable_.count() >
         most_unreadable(context_.setup.dataset->size(), context_.recipe().data.unreadable_share);
}

void TrainingData::throw_if_too_many_unreadable() const {
  if (!has_too_many_unreadable()) return;
  throw SharedFailure(fmt::format(
      "{} of the {} images could not be read, which is more than data.max_unreadable allows. "
      "The run is saved: mend them, or raise it, and continue with --resume.",
      unreadable_.count(), context_.setup.dataset->size()));
}

DataCounts TrainingData::close() {
  for (const std::string& tallied : context_.process_group.all_gather(tally_ ? tally_->notes() : "",
                                                                      "the count of the images")) {
    if (tally_ && !tallied.empty()) tally_->merge(tallied);
  }
  const PixelLosses losses = tally_ ? tally_->losses() : PixelLosses{};
  warn_of(losses.sentences());
  tally_.reset();
  cached_.reset();
  return {unreadable_.count(), context_.setup.dataset->omissions().total(), losses};
}

}  // namespace passl
