#pragma once

#include <mutex>
#include <set>
#include <string>

#include "core/distributed/process_group.h"
#include "data/loading/batches.h"

/// Keeps track of the training images that could not be read. The loader replaces each with another
/// image, so that a batch keeps its size.
namespace passl {

/// Prints the warning for one such image, even on a rank whose console is muted.
void warn_of_replacing(std::string_view name, std::string_view reason);

/// The unreadable images of all ranks. Whichever rank meets an image, rank 0 names it, once.
class UnreadableImages {
 public:
  UnreadableImages();

  /// Returns the object to which this rank's loader threads report.
  BadImages& own() { return own_; }
  /// Whether the loader has reported an image since the last `share`.
  bool has_unshared() const;
  /// Exchanges the newly reported images. All ranks must call it, and then have the same `count`.
  void share(ProcessGroup& process_group);
  int64_t count() const { return std::ssize(shared_); }

 private:
  mutable std::mutex mutex_;  // guards `unshared_`
  std::string unshared_;      // alternating names and reasons, each ended by a zero byte
  std::set<std::string> shared_;
  BadImages own_;
};

}  // namespace passl
