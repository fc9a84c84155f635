#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

/// Standard error, shared by all threads: ordinary lines, above one status line on a terminal.
namespace passl::console {

bool is_terminal();

void say(std::string_view line);
void warn(std::string_view line);
/// The warnings since the last call, up to a hundred, without the word "warning".
std::vector<std::string> take_warnings();

/// For all ranks but the first: from now on, only say_on_any_rank is heard.
void mute();
bool is_muted();
void say_on_any_rank(std::string_view line);

/// Replaces the status line; an empty one removes it. Does nothing off a terminal.
void set_status(std::string status);

/// A status line for `done` of `total` like parts of some work, which took `seconds`.
void show_progress(std::string_view work, int64_t done, int64_t total, double seconds);

/// For instance "[=====>    ]  52%".
std::string bar(double fraction);
/// For instance "42s", "3m05s" or "2h10m".
std::string duration(double seconds);

}  // namespace passl::console
