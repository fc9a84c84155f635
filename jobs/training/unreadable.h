#pragma once

#include <mutex>
#include <set>
#include <string>

#include "core/distributed/process_group.h"
#include "data/loading/batches.h"

namespace passl {

void warn_of_replacing(std::string_view name, std::string_view reason);

/// The images that a run has had to replace. Whichever rank meets one, the first names it, once.
class Unreadable {
 public:
  Unreadable();

  /// For this rank's loader.
  BadImages& own() { return own_; }
  bool has_news() const;
  /// All ranks must call it together, and then have the same count.
  void share(ProcessGroup& process_group);
  int64_t count() const { return std::ssize(known_); }

 private:
  mutable std::mutex mutex_;
  std::string news_;  // names and reasons, each ended by a zero byte
  std::set<std::string> known_;
  BadImages own_;
};

}  // namespace passl
