// A copy of the training state in the host's memory, which can be saved or scored while training
// goes on.
#pragma once

#include "core/distributed/process_group.h"
#include "core/runtime/store.h"

namespace passl {

/// The whole training state, that of all pipeline stages included. No later step changes it.
class Snapshot {
 public:
  /// Copies the state that `source` holds. In a pipeline, the rest comes from the other ranks of
  /// `stages`, each of which must at the same time make a snapshot or call `contribute`.
  explicit Snapshot(const Store& source, ProcessGroup* stages = nullptr);
  /// Sends this stage's state to the stages that are making a snapshot, and keeps no copy.
  static void contribute(const Store& source, ProcessGroup& stages);

  const Store& store() const { return *store_; }

 private:
  std::unique_ptr<Backend> memory_;
  Variables variables_;
  std::unique_ptr<Store> store_;
};

}  // namespace passl
