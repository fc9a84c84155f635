#include "jobs/training/progress.h"

#include <utility>

#include "core/support/error.h"
#include "core/support/files.h"
#include "jobs/output/console.h"
#include "jobs/report/history.h"

namespace passl {
namespace {

/// Also drops a last line that a killed run left unfinished.
void keep_lines_through(const std::filesystem::path& path, int64_t step) {
  std::ifstream file(path);
  if (!file) return;
  size_t kept = 0;
  for (std::string line; std::getline(file, line) && !file.eof(); kept += line.size() + 1) {
    if (step == 0 || integer_field(line, "step") > step) break;  // step 0 is scored afresh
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
  return fmt::format("loss {:.3f}  {:.{}f} img/s  data wait {:.0f}%  {} left", report.result.loss,
                     rate(recent_), rate(recent_) < 100 ? 1 : 0, 100 * recent_.wait_share(),
                     console::duration(steps_left * recent_.seconds / recent_.steps));
}

Metrics Progress::observe(const StepReport& report, const Metrics& health, const Metrics& scores) {
  whole_.add(report);
  since_log_.add(report);
  recent_.add(report, 0.95);
  Metrics logged;
  if (report.step % recipe_.log_every == 0 || report.step == recipe_.end_step ||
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
  JsonObject line;
  line.integer("step", report.step)
      .integer("epoch", epoch_of(report.step))
      .number("loss", report.result.loss)
      .number("lr", report.result.rate)
      .number("grad_norm", report.result.gradient_norm)
      .number("images_per_s", rate(since_log_))
      .number("data_wait", since_log_.wait_share())
      .flag("skipped", !report.result.committed);
  if (report.result.loss_scale > 0) line.number("loss_scale", report.result.loss_scale);
  spend("compute_seconds", since_log_.seconds - since_log_.wait_seconds);
  spend("wait_seconds", since_log_.wait_seconds);
  const Metrics spent = std::exchange(spent_, {});
  for (const Metrics* more : {&health, &scores, &spent}) {
    for (const auto& [key, value] : *more) line.number(key, value);
  }
  since_log_ = {};
  if (!console::is_terminal()) {
    console::say(fmt::format("step {}/{}  epoch {}/{}  {}", report.step, recipe_.end_step,
                             epoch_of(report.step), recipe_.clock.epochs, pace(report)));
  }
  return write(line);
}

Metrics Progress::log_start(const Metrics& scores) {
  JsonObject line;
  line.integer("step", 0).integer("epoch", 0);
  for (const auto& [key, value] : scores) line.number(key, value);
  return write(line);
}

void Progress::add_warning(const std::string& text) {
  if (known_warnings_.insert(text).second) new_warnings_.children.push_back({Setting::text, text});
}

Metrics Progress::write(JsonObject line) {
  if (!new_warnings_.children.empty())
    line.setting("warnings", std::exchange(new_warnings_, {Setting::list}));
  metrics_ << line.str() << '\n' << std::flush;
  if (!metrics_) fail("cannot write {}: {}", path_.string(), last_system_error());
  return number_fields(line.str());
}

}  // namespace passl
