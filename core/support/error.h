#pragma once

// The three ways to fail: bad input (`reject`), a failure at run time (`fail`), and a bug
// (`require`).

#include <stdexcept>
#include <utility>

#include <fmt/core.h>

namespace passl {

/// Thrown when the command line, the recipe or the data is wrong. The message names the cause and
/// the remedy.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Refuses the user's input.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw InputError(fmt::format(format, std::forward<Args>(args)...));
}

/// Ends a run that cannot go on.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

/// Checks a condition that the calling code must guarantee. No user input should be able to violate
/// it.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) throw std::logic_error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace passl
