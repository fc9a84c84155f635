#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// Messages for people, on standard error. On a terminal, ordinary lines scroll above one status
/// line that is redrawn in place. Any thread may call these functions.
namespace passl::console {

bool is_terminal();

void say(std::string_view line);
/// Prints the line after "warning: ", and keeps it for `take_warnings`.
void warn(std::string_view line);
/// Returns the first hundred warnings since the last call, without the word "warning".
std::vector<std::string> take_warnings();

/// Silences everything but `say_on_any_rank`. Every rank except rank 0 calls it.
void mute();
bool is_muted();
void say_on_any_rank(std::string_view line);

/// Replaces the status line, or removes it if `status` is empty. It does nothing unless standard
/// error is a terminal.
void set_status(std::string status);

/// Shows a progress bar and the time left, given that `done` of `total` equal parts of the work
/// took `seconds`.
void show_progress(std::string_view work, int64_t done, int64_t total, double seconds);

/// Formats a progress bar, such as "[=====>    ]  52%".
std::string bar(double fraction);
/// Formats a duration, such as "42s", "3m05s" or "2h10m".
std::string duration(double seconds);

}  // namespace passl::console

namespace passl {

/// Prints each sentence as a warning.
inline void warn_of(const std::vector<std::string>& sentences) {
  for (const std::string& sentence : sentences) console::warn(sentence);
}

}  // namespace passl
