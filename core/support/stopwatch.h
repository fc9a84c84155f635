#pragma once

// Measurement of elapsed time.

#include <chrono>

namespace passl {

class Stopwatch {
 public:
  /// Returns the time since the stopwatch was constructed.
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace passl
