#include "jobs/training/run.h"

#include <algorithm>
#include <cstdlib>

#include "core/support/error.h"
#include "core/support/files.h"
#include "core/support/interruption.h"
#include "data/loading/batches.h"
#include "jobs/datasets/recipe_data.h"
#include "jobs/inference/model_metadata.h"
#include "jobs/launch/stop_signals.h"
#include "jobs/output/console.h"
#include "jobs/report/run_report.h"
#include "jobs/training/health_watch.h"
#include "jobs/training/progress.h"
#include "jobs/training/saver.h"
#include "jobs/training/unreadable.h"
#include "recipe/yaml.h"

namespace passl {
namespace {

constexpr double kLongestUnsavedSeconds = 30 * 60;
constexpr int kMostSkippedInARow = 10;

/// For a pipeline stage that has no loader.
class NoBatches final : public BatchSource {
 public:
  const Batch& next() override { return batch_; }

 private:
  Batch batch_;
};

class Run {
 public:
  Run(const RunSetup& setup, Trainer& trainer, Validator* validator, ProcessGroup& process_group,
      TrainSummary& summary, const RunHooks& hooks)
      : setup_(setup),
        hooks_(hooks),
        recipe_(setup.recipe),
        trainer_(trainer),
        validator_(validator),
        process_group_(process_group),
        summary_(summary),
        model_(model_metadata(recipe_, setup.range_misfits)),
        state_(run_identity(setup)) {
    state_.insert(model_.begin(), model_.end());
    if (classifies()) state_["classes"] = class_names(*setup.dataset);
  }

  void execute(const StartingState& state) {
    process_group_.run_and_share_errors("the loading of the state", [&] { start(state); });
    keep_start(state);
    const auto signals = hooks_.handles_signals ? std::make_unique<StopSignals>() : nullptr;
    if (writes()) open_logs();
    if (summary_.steps == 0 && validates_every() > 0) validate_start();
    take_steps();
    unreadable_.share(process_group_);
    // One may be a bad batch, but more are bad weights, unless only the loss scale was too high.
    if (has_diverged_ || (skipped_in_a_row_ > 1 && !has_overflowed_)) give_up();
    count_losses();
    save(false);
    if (has_too_many_unreadable()) {
      throw SharedFailure(fmt::format(
          "{} of the {} images could not be read, which is more than data.max_unreadable allows. "
          "The run is saved: mend them, or raise it, and continue with --resume.",
          unreadable_.count(), setup_.dataset->size()));
    }
    summary_.interrupted = summary_.steps < recipe_.end_step;
    pass_on_warnings();
    tell_report([&](RunReport& page) {
      if (!summary_.interrupted) page.note_save(true);  // after a signal, time is short
      page.finish(summary_.steps,
                  summary_.steps < recipe_.clock.total_steps() ? "stopped" : "done");
    });
    if (hooks_.profiler != nullptr && writes()) {
      if (process_group_.size() > 1) console::say("the profile is of the first rank alone");
      hooks_.profiler->write_trace(setup_.folder->trace());
      console::say(fmt::format("{}\n\nui.perfetto.dev opens {}", hooks_.profiler->table(),
                               setup_.folder->trace().string()));
    }
    if (interruption_) std::rethrow_exception(interruption_);
  }

 private:
  /// What is to happen after a step. The strongest wish of any rank wins.
  enum Wish : uint8_t { go_on, save_now, stop };

  bool writes() const { return process_group_.is_rank_zero() && hooks_.free_trainer == 0; }

  void start(const StartingState& state) {
    state.fill(trainer_.store());
    if (const std::optional<Checkpoint>& checkpoint = setup_.checkpoint) {
      summary_.steps = checkpoint->step();
      summary_.loss = std::strtod(checkpoint->metadata("loss").c_str(), nullptr);
      console::say(fmt::format(
          "continuing from step {} of {}{}", summary_.steps, checkpoint->path().string(),
          summary_.steps >= recipe_.end_step ? ": epochs and max_steps leave no step to take"
                                             : ""));
    }
    if (!writes()) return;
    setup_.folder->create();
    setup_.folder->write_config(to_yaml(recipe_.resolved));
    if (!hooks_.engines.empty()) write_atomically(setup_.folder->engines(), hooks_.engines);
  }

  void keep_start(const StartingState& state) {
    const RunFolder& folder = *setup_.folder;
    if (state.is_pretrained_start()) {
      const auto whole = trainer_.stages().count() > 1 ? trainer_.snapshot(writes()) : nullptr;
      if (writes())
        save_backbone(folder.start(), whole ? whole->store() : trainer_.store(), 0, model_);
    } else if (writes() && setup_.checkpoint && model_.contains("start") &&
               !is_there(folder.start())) {
      const RunFolder origin(folder_to_continue(setup_));  // of a run that branches off
      if (is_there(origin.start())) write_atomically(folder.start(), read_file(origin.start()));
    }
  }

  void validate_start() {
    const Metrics scores = validate(0);
    summary_.start_validation = scores;
    if (!progress_ || scores.empty()) return;
    pass_on_warnings();
    const Metrics line = progress_->log_start(scores);
    tell_report([&](RunReport& page) { page.observe(line); });
  }

  /// To the next line of the metrics, and to the report.
  void pass_on_warnings() {
    for (const std::string& warning : console::take_warnings()) {
      if (progress_) progress_->add_warning(warning);
      if (report_) report_->warn(warning);
    }
  }

  /// All ranks must call it.
  void count_losses() {
    for (const std::string& notes :
         process_group_.all_gather(tally_ ? tally_->notes() : "", "the count of the images")) {
      if (tally_ && !notes.empty()) tally_->merge(notes);
    }
    const PixelLosses losses = tally_ ? tally_->losses() : PixelLosses{};
    warn_of(losses.sentences());
    summary_.counts = {unreadable_.count(), setup_.dataset->omissions().total(), losses};
    if (validator_ != nullptr) summary_.counts.add("overlap_images", validator_->overlap());
    tell_report([&](RunReport& page) { page.set_counts(summary_.counts); });
    tally_.reset();
    cached_.reset();  // the save needs the memory
  }

  void open_logs() {
    const bool has_last =
        setup_.checkpoint && is_same_file(setup_.checkpoint->path(), setup_.folder->state());
    saver_ = std::make_unique<Saver>(*setup_.folder, recipe_.kept_checkpoints,
                                     has_last ? std::optional(summary_.steps) : std::nullopt);
    progress_.emplace(recipe_, setup_.folder->metrics(), summary_.steps);
    summary_.start_validation = progress_->start_scores();
    const bool has_news = summary_.steps < recipe_.end_step || !is_there(setup_.folder->report());
    if (recipe_.reports && has_news) report_.emplace(setup_, summary_.steps);
  }

  void spend(const char* key, const Stopwatch& watch) {
    if (progress_) progress_->spend(key, watch.seconds());
  }

  template <class Action>
  void tell_report(const Action& action) {
    if (!report_) return;
    const Stopwatch watch;
    action(*report_);
    spend("report_seconds", watch);
  }

  bool has_too_many_unreadable() const {
    return unreadable_.count() > most_unreadable(setup_.dataset->size(), recipe_.unreadable_share);
  }

  /// Asynchronous trainers go through the data each in an order of its own.
  Sampling sampling(std::span<const int32_t> labels) const {
    const BatchSlice rows = trainer_.partition().own();
    const int trainer = hooks_.free_trainer;
    return {trainer == 0 ? recipe_.seed : Random(recipe_.seed).at("trainer").at(trainer).bits(),
            recipe_.training.batch.images,
            trainer_.view_count(),
            summary_.steps,
            recipe_.end_step,
            rows.first,
            rows.images,
            trainer_.wants_boxes(),
            labels,
            !recipe_.training.color_augments.empty()};
  }

  /// What stops the run from outside is held back until it has saved.
  template <class Action>
  void holding_back(const Action& action) {
    try {
      if (!interruption_) action();
    } catch (...) {
      interruption_ = std::current_exception();
    }
  }

  bool tell_caller(const StepReport& report, Metrics figures) {
    if (hooks_.profiler != nullptr) hooks_.profiler->end_step();
    if (!hooks_.on_step) return !interruption_;
    figures.insert(
        {{"step", static_cast<double>(report.step)},
         {"epoch", static_cast<double>(ceil_div(report.step, recipe_.clock.steps_per_epoch))},
         {"loss", report.result.loss},
         {"lr", report.result.rate},
         {"grad_norm", report.result.gradient_norm}});
    bool go_on = false;
    holding_back([&] { go_on = hooks_.on_step(figures); });
    return go_on;
  }

  void note_staleness(const StepResult& result, Metrics& figures) {
    if (!trainer_.is_asynchronous()) return;
    Metrics& all = summary_.staleness;
    const double staleness = figures["staleness"] = static_cast<double>(result.staleness);
    all["mean_staleness"] += (staleness - all["mean_staleness"]) / ++updates_seen_;
    all["max_staleness"] = std::max(all["max_staleness"], staleness);
    if (result.dropped > 0 && all["dropped_gradients"] == 0)
      console::warn(
          "gradients are being dropped as too stale. To keep more, raise parallel.max_staleness.");
    all["dropped_gradients"] = figures["dropped_gradients"] = static_cast<double>(result.dropped);
  }

  void take_steps() {
    const Interruption later([&] { holding_back(Interruption::check); });
    const std::vector<int32_t> labels =
        trainer_.wants_labels() ? training_labels(*setup_.dataset) : std::vector<int32_t>{};
    std::unique_ptr<BatchSource> batches = std::make_unique<NoBatches>();
    if (trainer_.stages().own() == 0) {
      cached_ = cached_as_asked(setup_.dataset, recipe_);
      tally_ = std::make_unique<Tally>(*cached_, recipe_.augment.pixels());
      batches = std::make_unique<Loader>(
          training_batches(*tally_, recipe_.augment, sampling(labels), unreadable_.own()),
          recipe_.loader_threads);
    }
    HealthWatch health(recipe_, process_group_);
    trainer_.sample_when([&](int64_t step) { return health.is_due(step); });
    const auto observe = [&](const StepReport& report) {
      Metrics figures = health.observe(report.step, report.result);
      note_staleness(report.result, figures);
      const Metrics scores = is_validated(report.step) ? validate(report.step) : Metrics{};
      pass_on_warnings();
      const Metrics logged = progress_ ? progress_->observe(report, figures, scores) : Metrics{};
      tell_report([&](RunReport& page) {
        if (!logged.empty()) page.observe(logged);
      });
      after_step(report);
      return tell_caller(report, logged) && wish_ != stop && !has_diverged_;
    };
    const auto pause = [&](int64_t step) {
      // One exchange carries both the wish and whether there are bad images to hear of.
      const auto all =
          process_group_.all_gather(2 * own_wish(step) + (unreadable_.has_news() ? 1 : 0),
                                    "the agreement on whether to stop");
      if (std::ranges::any_of(all, [](int64_t word) { return word % 2 == 1; }))
        unreadable_.share(process_group_);
      wish_ = has_too_many_unreadable() ? stop : static_cast<Wish>(std::ranges::max(all) / 2);
      return wish_ != go_on || is_validated(step) || skipped_in_a_row_ > 0;
    };
    run_steps(trainer_, *batches, summary_.steps, recipe_.end_step, observe, pause);
    if (progress_) summary_.images_per_s = progress_->images_per_second();
    progress_.reset();
    summary_.has_collapsed = health.has_warned();
    trainer_.sample_when({});
  }

  bool classifies() const { return recipe_.training.method->classes() > 0; }
  int64_t validates_every() const { return validator_ != nullptr ? recipe_.validate_every : 0; }

  bool is_validated(int64_t step) const {
    return (validates_every() > 0 &&
            (step % validates_every() == 0 || step == recipe_.clock.total_steps())) ||
           (validator_ != nullptr && classifies() && step == recipe_.end_step);
  }

  Metrics validate(int64_t step) {
    const Stopwatch watch;
    const auto whole = trainer_.stages().count() > 1 ? trainer_.snapshot(true) : nullptr;
    const Metrics scores = validator_->score(whole ? whole->store() : trainer_.store());
    spend("validation_seconds", watch);
    if (scores.empty()) return scores;
    console::say(fmt::format("validation at step {}: {}", step, validator_->describe(scores)));
    const char* key = classifies() ? "top1" : "knn_top1";
    const Metrics& start = summary_.start_validation;
    // From random weights, the first scores often dip.
    const bool is_judged = model_.contains("start") || step == recipe_.clock.total_steps();
    if (is_judged && start.contains(key) && scores.at(key) < start.at(key) - 1 &&
        !std::exchange(has_fallen_, true)) {
      console::warn(fmt::format(
          "at step {}, {} has fallen below that of the weights that the run began with: {:.1f}% "
          "against {:.1f}%.{}",
          step, key, scores.at(key), start.at(key),
          model_.contains("start")
              ? " Try a lower rate for pretrained weights, as in -o 'optimizer.groups=[{match: "
                "backbone.*, lr_scale: 0.1}]', or more schedule.warmup_epochs."
              : ""));
    }
    return summary_.validation = scores;
  }

  Wish own_wish(int64_t step) const {
    if (hooks_.handles_signals && StopSignals::received()) return stop;
    if (step == recipe_.end_step) return go_on;  // the end saves anyway
    const bool is_due = recipe_.checkpoint_every > 0
                            ? step % recipe_.checkpoint_every == 0
                            : step % recipe_.clock.steps_per_epoch == 0 ||
                                  since_saved_.seconds() > kLongestUnsavedSeconds;
    return is_due || owes_save_ ? save_now : go_on;
  }

  void after_step(const StepReport& report) {
    summary_.steps = report.step;
    summary_.loss = report.result.loss;
    if (saver_ && saver_->has_just_saved())
      tell_report([](RunReport& page) { page.note_save(false); });
    owes_save_ |= wish_ == save_now;
    if (report.result.committed) {
      skipped_in_a_row_ = 0;
      if (wish_ == save_now && report.settled) save(true);
      return;
    }
    if (report.settled) diagnose();
    has_overflowed_ = report.result.overflowed();
    console::warn(
        has_overflowed_
            ? fmt::format(
                  "step {} was skipped, because its gradient overflowed. The loss scale is now {}",
                  report.step, report.result.loss_scale)
            : fmt::format("step {} changed nothing, because {} was not finite", report.step,
                          fault_));
    ++summary_.skipped_steps;
    has_diverged_ |= ++skipped_in_a_row_ == kMostSkippedInARow;
  }

  /// In a pipeline, the earliest stage that saw something amiss knows best.
  void diagnose() {
    const std::vector<std::string> found =
        process_group_.all_gather(trainer_.diagnose(), "the search for a fault");
    const auto particular = std::ranges::find_if(
        found, [](const std::string& each) { return each != kFaultyGradient; });
    fault_ = particular != found.end() ? *particular : kFaultyGradient;
  }

  [[noreturn]] void give_up() const {
    throw SharedFailure(fmt::format(
        "the run has diverged: in its last {} steps {} was not finite, so nothing more is saved. "
        "Start "
        "again in another --output, with a lower optimizer.lr, or with schedule.warmup_epochs or "
        "optimizer.clip_grad_norm.{}",
        skipped_in_a_row_, fault_,
        recipe_.training.precision == Precision::fp16
            ? " Or its activations are too large for fp16: try -o precision=fp32."
            : ""));
  }

  /// In the background, the steps wait only for a copy of the state.
  void save(bool in_background) {
    const Stopwatch watch;
    if (saver_) saver_->wait();  // so that there is one copy at most
    const bool copies = in_background || trainer_.stages().count() > 1;
    std::unique_ptr<Snapshot> copy = trainer_.snapshot(writes() && copies);
    process_group_.all_reduce_max(
        0, "the agreement to save");  // no rank has failed in the step being saved
    if (saver_) {
      state_["loss"] = fmt::format("{}", summary_.loss);
      const Saver::Labels labels{summary_.steps, state_, model_};
      if (in_background) {
        saver_->save_in_background(std::move(copy), labels);
      } else {
        saver_->save(copy ? copy->store() : trainer_.store(), labels);
      }
    }
    if (!in_background) process_group_.all_reduce_max(0, "the wait for the checkpoint");
    spend("save_seconds", watch);
    since_saved_ = {};
    owes_save_ = false;
  }

  const RunSetup& setup_;
  const RunHooks& hooks_;
  const Recipe& recipe_;
  Trainer& trainer_;
  Validator* validator_;
  ProcessGroup& process_group_;
  TrainSummary& summary_;
  Metadata model_;                // of backbone.safetensors
  Metadata state_;                // of last.safetensors
  std::unique_ptr<Saver> saver_;  // these three only on the rank that writes
  std::optional<Progress> progress_;
  std::optional<RunReport> report_;
  Unreadable unreadable_;
  std::shared_ptr<const Dataset> cached_;  // these two only where there is a loader
  std::unique_ptr<Tally> tally_;
  Stopwatch since_saved_;
  Wish wish_ = go_on;       // after the step launched last
  bool owes_save_ = false;  // one fell on a step that was skipped, or not settled
  bool has_diverged_ = false;
  bool has_overflowed_ = false;  // the step that was skipped last
  int skipped_in_a_row_ = 0;
  std::string fault_ = "its loss, gradient or a statistic";
  bool has_fallen_ = false;  // below the scores of its start
  double updates_seen_ = 0;
  std::exception_ptr interruption_;
};

}  // namespace

void execute_run(const RunSetup& setup, const StartingState& start, Trainer& trainer,
                 Validator* validator, ProcessGroup& process_group, TrainSummary& summary,
                 const RunHooks& hooks) {
  Run(setup, trainer, validator, process_group, summary, hooks).execute(start);
}

}  // namespace passl
