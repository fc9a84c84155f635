#pragma once

#include "core/options.h"
#include "models/scope.h"

namespace passl {

/// SGD with momentum, as PyTorch defines it. Decay covers every parameter.
struct Optimizer {
  double rate = 0;  // the peak of the schedule
  double momentum = 0;
  double weight_decay = 0;
  double clip_norm = 0;  // the most that the norm of the whole gradient may be; 0 for no limit
};

Optimizer read_optimizer(Options options, int64_t batch_size);

/// Appends the gradient of `loss` for every parameter, into the gradients region. Returns its norm.
Tensor append_gradients(Trace& trace, Tensor loss);

/// Appends the update of all parameters. The three tensors are scalars.
void append_update(Trace& trace, const Optimizer& optimizer, Tensor gradient_norm, Tensor rate,
                   Tensor commit);

}  // namespace passl
