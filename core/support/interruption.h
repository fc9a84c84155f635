#pragma once

// Cooperative cancellation of long-running work.

#include <functional>

namespace passl {

/// Lets a program that embeds the library cancel long work, as Python does on Ctrl-C. While an
/// Interruption lives, long work on the same thread calls its `poll` function now and then, which
/// cancels the work by throwing.
class Interruption {
 public:
  explicit Interruption(std::function<void()> poll);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  /// Calls the `poll` function of this thread's innermost Interruption, if there is one. If that
  /// function calls `check` itself, the call goes to the next Interruption outwards.
  static void check();

 private:
  std::function<void()> poll_;
  const Interruption* outer_;
};

}  // namespace passl
