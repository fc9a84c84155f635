#include "jobs/training/monitoring/validation_schedule.h"

#include <fmt/core.h>

#include "jobs/output/console.h"

namespace passl {

ValidationSchedule::ValidationSchedule(const RunContext& context, Validator* validator, RunLog& log)
    : context_(context),
      validator_(validator),
      log_(log),
      scores_{.start = log.earlier_start_scores()} {
  if (validator != nullptr && context.is_writer()) best_.emplace(context.setup, validator->data());
}

int64_t ValidationSchedule::interval() const {
  return validator_ != nullptr ? context_.recipe().output.validate_every : 0;
}

bool ValidationSchedule::is_due(int64_t step) const {
  const Recipe& recipe = context_.recipe();
  if (validator_ != nullptr && is_regular_validation(recipe, step)) return true;
  return validator_ != nullptr && context_.setup.classifies() && step == recipe.end_step;
}

void ValidationSchedule::score_start() {
  if (interval() == 0) return;
  scores_.start = score(0);
  log_.record_start(scores_.start);
}

Metrics ValidationSchedule::score_if_due(int64_t step) {
  return is_due(step) ? score(step) : Metrics{};
}

void ValidationSchedule::add_overlap(DataCounts& counts) const {
  if (validator_ != nullptr) counts.add("overlap_images", validator_->overlap());
}

Metrics ValidationSchedule::score(int64_t step) {
  const Stopwatch watch;
  // Every rank encodes a share of the images, so each needs the whole model.
  const auto gathered = context_.trainer.plan().divides_model()
                            ? context_.trainer.snapshot(/*is_wanted=*/true)
                            : nullptr;
  const Store& store = gathered ? gathered->store() : context_.trainer.store();
  Metrics scores = validator_->score(store);
  const std::optional<double> merit = validator_->merit();
  if (merit && best_ && is_regular_validation(context_.recipe(), step))
    best_->offer(store, step, *merit);
  log_.add_time(kValidationSeconds, watch);
  if (scores.empty()) return scores;
  console::say(fmt::format("validation at step {}: {}", step, validator_->describe(scores)));
  scores_.latest = scores;
  warn_if_below_start(step);
  return scores;
}

void ValidationSchedule::warn_if_below_start(int64_t step) {
  constexpr double kTolerance = 1;  // in percentage points
  const bool began_pretrained = context_.setup.began_pretrained();
  // The scores of random weights often dip at first, so such a run is judged only at its end.
  const bool is_judged = began_pretrained || step == context_.recipe().clock.total_steps();
  const char* key = context_.setup.classifies() ? "top1" : "knn_top1";
  if (has_warned_ || !is_judged || !scores_.start.contains(key)) return;
  const double start = scores_.start.at(key);
  const double latest = scores_.latest.at(key);
  has_warned_ = latest < start - kTolerance;
  if (!has_warned_) return;
  console::warn(fmt::format(
      "at step {}, {} has fallen below that of the weights that the run began with: {:.1f}% "
      "against {:.1f}%.{}",
      step, key, latest, start,
      began_pretrained ? " If the verdict at the end agrees, try a lower continuation.lr_scale."
                       : ""));
}

}  // namespace passl
