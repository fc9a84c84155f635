#include "jobs/training/monitoring/run_log.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/support/files.h"
#include "jobs/output/console.h"

namespace passl {

RunLog::RunLog(const RunContext& context, int64_t first_step, Profiler* profiler)
    : context_(context), profiler_(profiler) {
  if (!context.is_writer()) return;
  const Recipe& recipe = context.recipe();
  progress_.emplace(recipe, context.folder().metrics(), first_step);
  // Resuming a run that has no step left to take leaves its report as it is.
  const bool is_outdated = first_step < recipe.end_step || !is_there(context.folder().report());
  if (recipe.output.reports && is_outdated) report_.emplace(context.setup, first_step);
}

template <class Action>
void RunLog::update_report(const Action& action) {
  if (!report_) return;
  const Stopwatch watch;
  action(*report_);
  add_time("report_seconds", watch);
}

Metrics RunLog::earlier_start_scores() const {
  return progress_ ? progress_->start_scores() : Metrics{};
}

void RunLog::record_start(const Metrics& scores) {
  if (scores.empty()) return;
  forward_warnings();
  if (!progress_) return;
  const Metrics line = progress_->log_start(scores);
  update_report([&](RunReport& page) { page.observe(line); });
}

Metrics RunLog::record_step(const StepReport& report, Metrics health, const Metrics& scores) {
  if (context_.trainer.plan().is_asynchronous()) record_staleness(report.result, health);
  forward_warnings();
  Metrics line = progress_ ? progress_->observe(report, health, scores) : Metrics{};
  if (!line.empty()) update_report([&](RunReport& page) { page.observe(line); });
  return line;
}

void RunLog::record_staleness(const StepResult& result, Metrics& figures) {
  StalenessSummary all = staleness_.value_or(StalenessSummary{});
  if (result.dropped > 0 && all.dropped_gradients == 0) {
    console::warn(
        "gradients are being dropped as too stale. To keep more, raise parallel.max_staleness.");
  }
  const auto staleness = static_cast<double>(result.staleness);
  all.mean += (staleness - all.mean) / ++updates_seen_;
  all.max = std::max(all.max, result.staleness);
  all.dropped_gradients = result.dropped;
  staleness_ = all;
  figures["staleness"] = staleness;
  figures["dropped_gradients"] = static_cast<double>(result.dropped);
}

void RunLog::forward_warnings() {
  for (const std::string& warning : console::take_warnings()) {
    if (progress_) progress_->add_warning(warning);
    if (report_) report_->warn(warning);
  }
}

void RunLog::add_time(const char* key, const Stopwatch& watch) {
  if (progress_) progress_->add_time(key, watch.seconds());
}

void RunLog::record_new_backbone() {
  update_report([](RunReport& page) { page.update_neighbours_if_due(); });
}

void RunLog::end_step() {
  if (profiler_ != nullptr) profiler_->end_step();
}

double RunLog::end_steps() {
  const double images_per_second = progress_ ? progress_->images_per_second() : 0;
  progress_.reset();
  return images_per_second;
}

void RunLog::set_counts(const DataCounts& counts) {
  if (report_) report_->set_counts(counts);
}

void RunLog::close(int64_t steps) {
  const Recipe& recipe = context_.recipe();
  forward_warnings();
  if (report_) {
    // A run that was told to stop may soon be killed, so it skips the search.
    if (steps >= recipe.end_step) report_->find_neighbours();
    report_->finish(steps, steps < recipe.clock.total_steps() ? "stopped" : "done");
  }
  if (profiler_ != nullptr && context_.is_writer()) write_profile();
}

void RunLog::write_profile() const {
  if (context_.process_group.size() > 1) console::say("the profile is of the first rank alone");
  const std::filesystem::path trace = context_.folder().trace();
  profiler_->write_trace(trace);
  console::say(fmt::format("{}\n\nui.perfetto.dev opens {}", profiler_->table(), trace.string()));
}

}  // namespace passl
