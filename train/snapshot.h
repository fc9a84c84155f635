#pragma once

#include "core/distributed/process_group.h"
#include "core/runtime/store.h"

namespace passl {

/// A whole training state in the host's memory, which no later step changes.
class Snapshot {
 public:
  /// Of what `source` holds, and of the rest from the other `stages`, if there are any. They must
  /// all make one together, or call `contribute`.
  explicit Snapshot(const Store& source, ProcessGroup* stages = nullptr);
  /// For a stage that wants none itself.
  static void contribute(const Store& source, ProcessGroup& stages);

  const Store& store() const { return *store_; }

 private:
  std::unique_ptr<Backend> memory_;
  Variables variables_;
  std::unique_ptr<Store> store_;
};

}  // namespace passl
