// Moves a batch from the loader into the variables that a step reads.
#pragma once

#include "core/operations/color_augment.h"
#include "core/runtime/batch_source.h"
#include "core/runtime/host_transfers.h"
#include "models/step.h"
#include "train/parallel/pipeline/stages.h"

namespace passl {

/// In a pipeline, only the first stage has a loader.
class Feed {
 public:
  /// `step` must have been traced, and must outlive the feed. Each view goes through all of
  /// `color_augments` on the device.
  Feed(const Step& step, Trace& trace, std::vector<op::ColorAugment> color_augments, uint64_t seed);

  /// Starts the batch's transfer to the device. It does nothing on a later pipeline stage.
  void send(HostTransfers& transfers, const Batch& batch) const;
  /// Makes the method's random draws for step `index`, and starts their transfer. The rank's images
  /// begin at number `first_image` of the batch. Every pipeline stage makes the same ones.
  void send_draws(HostTransfers& transfers, int64_t index, int64_t first_image) const;

  /// Returns what the device does with a batch before the forward pass: it augments the colours,
  /// and gives the first stage's boxes and labels to the other stages.
  std::unique_ptr<Graph> graph(const Stages& stages) const;

 private:
  const Step& step_;
  std::vector<op::ColorAugment> color_augments_;
  uint64_t seed_;
  /// For each view, the [images, columns] random settings of its colour augmentations.
  std::vector<const Variable*> settings_;
};

}  // namespace passl
