// The two sets of settings that a training step is built from: what it computes, and how its work
// is divided. This header is light, so that reading a recipe does not depend on the trainer.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "core/operations/color_augment.h"
#include "models/method.h"
#include "train/optimizer/optimizer.h"
#include "train/parallel/pipeline/stages.h"
#include "train/plan/recompute.h"

namespace passl {

class ParameterClient;

/// Everything that decides what a step computes from a batch.
struct TrainingSettings {
  std::shared_ptr<const Method> method{};
  Backbone backbone{};
  /// The global batch: how many images it has, and how many batch-norm groups.
  Groups batch{};
  Optimizer optimizer{};
  /// The learning rate of each step.
  Schedule rate{};
  Precision precision = Precision::fp32;
  LocalViews local_views{};
  /// The colour augmentations that the loader leaves to the device.
  std::vector<op::ColorAugment> color_augments{};
  /// Whether the loss is scaled. An fp16 recipe sets this, and keeps it when it is checked in
  /// another precision.
  bool scales_loss = false;
  /// Decides the masks, the dropped paths and whatever else a method draws.
  uint64_t seed = 0;
};

/// How a step's work is divided. It changes time and memory, and the result only by rounding.
struct ParallelConfig {
  /// The most images that a rank holds activations for. 0 means all of the rank's images.
  int64_t micro_batch_size = 0;
  /// Connects the data-parallel ranks, which divide the batch among them. It is null without any.
  Communicator* communicator = nullptr;
  /// Whether each data-parallel rank updates only its own shard of the parameters.
  bool shards_optimizer = false;
  Stages stages{};
  /// If this is set, parameter servers hold the optimiser's state and make the updates.
  ParameterClient* server = nullptr;
  Recompute recompute = Recompute::none;
  /// Connects the ranks that work on the same images, and each hold a part of the wide layers.
  Communicator* tensor_ranks = nullptr;

  int tensor_rank() const {
    return tensor_ranks != nullptr ? tensor_ranks->process_group().rank() : 0;
  }
  int tensor_rank_count() const {
    return tensor_ranks != nullptr ? tensor_ranks->process_group().size() : 1;
  }
  Communicators communicators() const { return {communicator, stages.communicator, tensor_ranks}; }
  /// Lists the communicators that connect more than one rank.
  std::vector<Communicator*> links() const {
    std::vector<Communicator*> all{communicator, stages.communicator, tensor_ranks};
    std::erase_if(all, [](const Communicator* each) {
      return each == nullptr || each->process_group().size() == 1;
    });
    return all;
  }
};

}  // namespace passl
