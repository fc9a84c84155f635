#pragma once

#include <span>
#include <vector>

#include "core/support/random.h"

/// Samples images so that every class is seen equally often.
namespace passl {

class ClassBalance {
 public:
  explicit ClassBalance(std::span<const int32_t> labels);

  /// Returns the image for one of an epoch's places, of which there are as many as images. The
  /// classes take turns, and each goes through all of its images, in a new order each time, before
  /// it repeats one. Those rounds carry on from one epoch to the next.
  int64_t image_at(int64_t epoch, int64_t place, const Random& random) const;

 private:
  int64_t images_;
  std::vector<std::vector<int64_t>> members_;  // of each class that has any
};

}  // namespace passl
