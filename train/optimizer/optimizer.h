// The optimiser's settings, and how they are read from a recipe. update.h applies them.
#pragma once

#include "models/ramp.h"
#include "train/optimizer/parameter_groups.h"

namespace passl {

/// op::SegmentUpdate defines the arithmetic of each rule.
enum class OptimizerRule : uint8_t { sgd, lars, original_lars, adamw, larc };

/// SGD with momentum, LARS (You et al., 2017), its variant LARC, or AdamW (Loshchilov and Hutter,
/// 2019).
struct Optimizer {
  double rate = 0;  // the peak of the learning-rate schedule
  double momentum = 0;
  double weight_decay = 0;
  double clip_norm = 0;  // the limit on the norm of the whole gradient; 0 for no limit
  OptimizerRule rule = OptimizerRule::sgd;
  bool nesterov = false;
  double trust = 0;            // the trust coefficient of LARS and LARC
  bool clips_trust = false;    // whether LARC may only lower a parameter's rate
  double second_momentum = 0;  // AdamW's beta2
  double epsilon = 0;
  Schedule decay_schedule{};  // if this is set, it replaces `weight_decay`
  ParameterGroups groups{};
  /// The share of their rate that pretrained parameters get. It is 0 while they wait for the heads.
  Schedule waiting_share{};

  bool has_trust_ratio() const {
    return rule != OptimizerRule::sgd && rule != OptimizerRule::adamw;
  }
};

/// Reads a recipe's `optimizer` section. The default learning rate is proportional to `batch_size`.
Optimizer read_optimizer(Options options, int64_t batch_size, Clock clock = {});

}  // namespace passl
