#pragma once

#include "core/distributed/process_group.h"
#include "data/loading/batches.h"
#include "jobs/output/metrics.h"
#include "jobs/probing/probe.h"

namespace passl {

/// Opens a recipe's `data.val` beside its training images. If those have no labels, half of it is
/// to take their place.
ProbeData open_validation_data(std::shared_ptr<const Dataset> train, const Recipe& recipe);
Separation separation_for(const Recipe& recipe);

/// Scores a run while it trains: by its classifier if its method has one, and otherwise by kNN. The
/// ranks share the images, and the scores do not depend on how.
class Validator {
 public:
  /// All arguments must outlive it.
  Validator(const Recipe& recipe, const ProbeData& data, Backend& backend,
            ProcessGroup& process_group);

  size_t memory_bytes() const { return encoder_.memory_bytes(); }

  /// Chooses the images, and refuses them if they cannot give a fair score. If that would take
  /// long, it is left to the first `score`. All ranks must call it.
  void check_images();
  /// As in ProbeData.
  int64_t overlap() const { return chosen_ ? chosen_->set_aside.overlap : 0; }

  /// `top1` and `top5`, or `knn_top1`, in percent. If there are no images to give a fair score, it
  /// warns once and has none. All ranks must call it.
  Metrics score(const Store& trained);
  /// For people, on one line. `top5` is left out where there are too few classes for it to say
  /// anything.
  std::string describe(const Metrics& scores) const;

 private:
  bool classifies() const { return recipe_.training.method->classes() > 0; }
  void choose_images();
  /// This rank's share.
  LabelledFeatures encode(const LabelledData& data);
  double percent(int64_t right, size_t images);

  const Recipe& recipe_;
  const ProbeData& data_;
  std::optional<ProbeData> chosen_;
  bool has_given_up_ = false;
  ProcessGroup& process_group_;
  Encoder encoder_;
  BadImages bad_;
};

}  // namespace passl
