#pragma once

// A clock for timeouts, which must not run out while a scheduler has suspended the whole job.

#include <algorithm>
#include <utility>

#include "core/support/stopwatch.h"

namespace passl::mpi {

/// Measures the time for which this process has run. Every clock of the system goes on during
/// SIGSTOP, so this one must be read several times a second, and takes a longer gap for a pause.
class RunningTime {
 public:
  double seconds() {
    constexpr double kLongestGap = 0.25;
    return total_ += std::min(std::exchange(since_reading_, {}).seconds(), kLongestGap);
  }

 private:
  Stopwatch since_reading_;
  double total_ = 0;
};

}  // namespace passl::mpi
