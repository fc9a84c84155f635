#include "jobs/training/monitoring/progress.h"

#include <utility>

#include "core/support/error.h"
#include "core/support/files.h"
#include "jobs/output/console.h"
#include "jobs/report/history.h"

namespace passl {
namespace {

/// Cuts the file after the line of `step`. It also drops a last line that a killed run left
/// unfinished. A run that starts again at step 0 keeps nothing, since it scores its start afresh.
void keep_lines_through(const std::filesystem::path& path, int64_t step) {
  std::ifstream file(path);
  if (!file) return;
  size_t kept = 0;
  for (std::string line; std::getline(file, line) && !file.eof(); kept += line.size() + 1) {
    if (step == 0 || number_fields(line)["step"] > static_cast<double>(step)) break;
  }
  std::filesystem::resize_file(path, kept);
}

}  // namespace

void Progress::Totals::add(const StepReport& report, double keep) {
  steps = steps * keep + 1;
  seconds = seconds * keep + report.seconds;
  wait_seconds = wait_seconds * keep + report.wait_seconds;
}

Progress::Progress(const Recipe& recipe, std::filesystem::path metrics, int64_t first_step)
    : recipe_(recipe), path_(std::move(metrics)) {
  keep_lines_through(path_, first_step);
  const History earlier(path_);
  start_scores_ = earlier.start_scores();
  known_warnings_.insert(earlier.warnings().begin(), earlier.warnings().end());
  metrics_.open(path_, std::ios::app);
  if (!metrics_)
    fail(
        "cannot write {}: {}. Make room, or mend the folder, and --resume goes on from what was "
        "saved.",
        path_.string(), last_system_error());
}

Progress::~Progress() { console::set_status(""); }

double Progress::rate(const Totals& totals) const {
  const auto batch = static_cast<double>(recipe_.training.batch.images);
  return totals.steps > 0 ? totals.steps * batch / totals.seconds : 0;
}

std::string Progress::pace(const StepReport& report) const {
  const auto steps_left = static_cast<double>(recipe_.end_step - report.step);
  const int64_t interval = recipe_.output.validate_every;
  const int64_t validations_left =
      interval > 0 && steps_left > 0 ? ceil_div(recipe_.end_step, interval) - report.step / interval
                                     : 0;
  const double seconds_left = steps_left * recent_.seconds / recent_.steps +
                              static_cast<double>(validations_left) * validation_seconds_;
  return fmt::format("loss {:.3f}  {:.{}f} img/s  data wait {:.0f}%  {} left", report.result.loss,
                     rate(recent_), rate(recent_) < 100 ? 1 : 0, 100 * recent_.wait_share(),
                     console::duration(seconds_left));
}

Metrics Progress::observe(const StepReport& report, const Metrics& health, const Metrics& scores) {
  whole_.add(report);
  since_log_.add(report);
  recent_.add(report, 0.95);
  Metrics logged;
  if (report.step % recipe_.output.log_every == 0 || report.step == recipe_.end_step ||
      !report.result.committed || !scores.empty()) {
    logged = log(report, health, scores);
  }
  if (whole_.steps == 1 || since_drawn_.seconds() > 0.1) {
    const double done = static_cast<double>(report.step) / static_cast<double>(recipe_.end_step);
    console::set_status(
        fmt::format("{} ep {}  {}", console::bar(done), epoch_of(report.step), pace(report)));
    since_drawn_ = {};
  }
  return logged;
}

Metrics Progress::log(const StepReport& report, const Metrics& health, const Metrics& scores) {
  Json line{{"step", report.step},
            {"epoch", epoch_of(report.step)},
            {"loss", report.result.loss},
            {"lr", report.result.rate},
            {"grad_norm", report.result.gradient_norm},
            {"images_per_s", rate(since_log_)},
            {"data_wait", since_log_.wait_share()},
            {"skipped", !report.result.committed}};
  if (report.result.loss_scale > 0) line["loss_scale"] = report.result.loss_scale;
  add_time("compute_seconds", since_log_.seconds - since_log_.wait_seconds);
  add_time("wait_seconds", since_log_.wait_seconds);
  const Metrics times = std::exchange(times_, {});
  for (const Metrics* more : {&health, &scores, &times}) {
    for (const auto& [key, value] : *more) line[key] = value;
  }
  since_log_ = {};
  if (!console::is_terminal()) {
    console::say(fmt::format("step {}/{}  epoch {}/{}  {}", report.step, recipe_.end_step,
                             epoch_of(report.step), recipe_.clock.epochs, pace(report)));
  }
  return write(std::move(line));
}

Metrics Progress::log_start(const Metrics& scores) {
  Json line{{"step", 0}, {"epoch", 0}};
  for (const auto& [key, value] : scores) line[key] = value;
  return write(std::move(line));
}

void Progress::add_time(const std::string& key, double seconds) {
  times_[key] += seconds;
  if (key == kValidationSeconds) validation_seconds_ = seconds;
}

void Progress::add_warning(const std::string& text) {
  if (known_warnings_.insert(text).second) new_warnings_.push_back(text);
}

Metrics Progress::write(Json line) {
  if (!new_warnings_.empty()) line["warnings"] = std::exchange(new_warnings_, {});
  const std::string text = json_line(line);
  metrics_ << text << '\n' << std::flush;
  if (!metrics_) fail("cannot write {}: {}", path_.string(), last_system_error());
  return number_fields(text);
}

}  // namespace passl
