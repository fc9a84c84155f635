#include "models/key_encoder.h"

#include "models/fitted_settings.h"

namespace passl {

KeyEncoder::KeyEncoder(Options& options, const RunFacts& facts)
    : momentum_(read_teacher_momentum(options, facts, 0.999)),
      shuffles_(options.choice("key_norm", {"shuffled", "running"}, {"shuffled"}) == "shuffled") {}

Tensor KeyEncoder::operator()(
    Step& step, const std::function<Tensor(const Scope&, Tensor images)>& encode) const {
  step.move_teacher(Ramp{momentum_});
  if (!shuffles_) return encode(step.teacher().on_running_statistics(), step.view(1));
  // Without batch-norm, no image affects another, so regrouping would only move pixels about.
  if (!step.backbone().has_batch_norm()) return encode(step.teacher(), step.view(1));
  return ungroup(encode(step.teacher(), regroup(step.view(1), step.groups())), step.groups());
}

}  // namespace passl
