#include "jobs/output/console.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <utility>

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace passl::console {
namespace {

struct Screen {
  std::mutex mutex;
  std::string status;
  std::vector<std::string> warnings;
  std::atomic<bool> is_muted = false;

  /// A closed or full standard error must not end a run, so failures are ignored.
  void show(const std::string& lines) const {
    const std::string text = (is_terminal() ? "\r\033[K" : "") + lines + status;
    std::fwrite(text.data(), 1, text.size(), stderr);
  }
};

Screen& screen() {
  static Screen instance;
  return instance;
}

}  // namespace

bool is_terminal() {
  const char* term = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (term == nullptr || std::string_view(term) != "dumb");
}

void mute() { screen().is_muted = true; }
bool is_muted() { return screen().is_muted; }

void say(std::string_view line) {
  if (!is_muted()) say_on_any_rank(line);
}

void say_on_any_rank(std::string_view line) {
  const std::lock_guard lock(screen().mutex);
  screen().show(std::string(line) + "\n");
}

void warn(std::string_view line) {
  say("warning: " + std::string(line));
  const std::lock_guard lock(screen().mutex);
  if (screen().warnings.size() < 100) screen().warnings.emplace_back(line);
}

std::vector<std::string> take_warnings() {
  const std::lock_guard lock(screen().mutex);
  return std::exchange(screen().warnings, {});
}

void set_status(std::string status) {
  if (!is_terminal() || is_muted()) return;
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 &&
      status.size() >= size.ws_col) {
    status.resize(size.ws_col - 1);  // A line that wraps could not be redrawn.
  }
  const std::lock_guard lock(screen().mutex);
  screen().status = std::move(status);
  screen().show("");
}

void show_progress(std::string_view work, int64_t done, int64_t total, double seconds) {
  const double share = static_cast<double>(done) / static_cast<double>(total);
  set_status(
      fmt::format("{} {}  {} left", bar(share), work, duration(seconds * (1 - share) / share)));
}

std::string bar(double fraction) {
  constexpr size_t kWidth = 10;
  const auto filled = static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * kWidth);
  const std::string cells = std::string(filled, '=') + (filled < kWidth ? ">" : "");
  return fmt::format("[{:<{}}] {:3.0f}%", cells, kWidth, std::floor(100 * fraction));
}

std::string duration(double seconds) {
  const int64_t s = std::llround(seconds);
  if (s < 60) return fmt::format("{}s", s);
  if (s < 3600) return fmt::format("{}m{:02}s", s / 60, s % 60);
  if (s < 86400) return fmt::format("{}h{:02}m", s / 3600, s / 60 % 60);
  return fmt::format("{}d{:02}h", s / 86400, s / 3600 % 24);
}

}  // namespace passl::console
