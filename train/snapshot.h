// A copy of the training state in the host's memory, which can be saved or scored while training
// goes on.
#pragma once

#include "core/distributed/process_group.h"
#include "core/runtime/store.h"

namespace passl {

/// The whole training state, whichever ranks hold it. No later step changes it.
class Snapshot {
 public:
  /// Copies the state that `source` holds. If it is divided, the rest comes from the other ranks of
  /// `holders`, each of which must at the same time make a snapshot or call `contribute`.
  explicit Snapshot(const Store& source, ProcessGroup* holders = nullptr);
  /// Sends this rank's state to the ranks that are making a snapshot, and keeps no copy.
  static void contribute(const Store& source, ProcessGroup& holders);

  const Store& store() const { return *store_; }

 private:
  std::unique_ptr<Backend> memory_;
  Variables variables_;
  std::unique_ptr<Store> store_;
};

}  // namespace passl
