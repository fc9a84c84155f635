#pragma once

#include "core/runtime/batch_source.h"
#include "core/runtime/host_transfers.h"
#include "models/step.h"
#include "train/parallel/pipeline/stages.h"

namespace passl {

/// Takes a batch from the loader to the variables that a step reads. In a pipeline, only the first
/// stage has a loader.
class Feed {
 public:
  /// `step` must have been traced, and outlive this. Each view goes through `retouches`.
  Feed(const Step& step, Trace& trace, std::vector<op::ColorAugment> color_augments);

  void send(HostTransfers& exchange, const Batch& batch) const;
  /// What the device then does: the colour work, and passing boxes and labels to the last stage.
  std::unique_ptr<Graph> graph(const Stages& stages) const;

 private:
  const Step& step_;
  std::vector<op::ColorAugment> color_augments_;
  std::vector<const Variable*> settings_;  // of those, by view
};

}  // namespace passl
