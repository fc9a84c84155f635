#pragma once

#include <functional>

namespace passl {

/// Lets a program that embeds the library break off long work, as Python does on Ctrl-C. While one
/// of these lives, such work on the same thread calls its function now and then, which may throw.
class Interruption {
 public:
  explicit Interruption(std::function<void()> poll);
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption();

  /// Calls the function of this thread's newest, if it has any. Within that function, it calls the
  /// one before.
  static void check();

 private:
  std::function<void()> poll_;
  const Interruption* outer_;
};

}  // namespace passl
