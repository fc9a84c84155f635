#pragma once

#include <optional>
#include <string>

#include "jobs/probing/probe_data.h"
#include "jobs/training/setup/run_setup.h"

/// Keeps the backbone with the highest merit, the start included, in the run's best.safetensors.
namespace passl {

/// Whether the recipe's schedule validates at `step`. Only such steps compete, so the best backbone
/// does not depend on where a run was stopped.
bool is_regular_validation(const Recipe& recipe, int64_t step);

class BestBackbone {
 public:
  /// Looks at the file that the folder has already. `setup` must outlive this object.
  BestBackbone(const RunSetup& setup, const ProbeData& data);

  /// Whether the file is there, and was chosen with this data.
  bool is_kept() const { return merit_.has_value(); }
  /// Saves the backbone in `store`, unless the kept one has a higher merit. A file that no run
  /// wrote is never replaced, and a failure to write is only a warning.
  void offer(const Store& store, int64_t step, double merit);

 private:
  const RunSetup& setup_;
  std::string data_;  // a fingerprint
  std::optional<double> merit_;
  bool is_foreign_ = false;
};

}  // namespace passl
