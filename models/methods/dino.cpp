// Emerging Properties in Self-Supervised Vision Transformers: Caron et al., 2021.

#include <cmath>

#include "core/runtime/batch_source.h"
#include "losses/cross_entropy.h"
#include "models/fitted_settings.h"
#include "models/head.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class Dino final : public Method {
 public:
  Dino(Options& options, const RunFacts& facts)
      : temperature_(read_temperature(options, facts, 0.1)),
        teacher_temperature_(read_temperature(options, facts, 0.04, "teacher_temperature")),
        momentum_(read_rising_momentum(options, facts, 0.996)),
        projector_(read_head(options, facts,
                             {.hidden = 2048,
                              .dim = 256,
                              .layers = 3,
                              .bias = Head::all,
                              .hidden_norm = false,
                              .gelu = true,
                              .init = LinearInit::normal_02})),
        prototypes_(read_prototypes(options, facts, 65536, 16)),
        frozen_steps_(read_frozen_steps(options, facts)) {}

  bool takes_local_views() const override { return true; }
  std::string collapse_remedy() const override {
    return "method.head_ending: norm, a lower method.teacher_temperature, or a higher "
           "method.momentum";
  }

  Tensor loss(Step& step) const override {
    const auto prototypes_of = [&](const Scope& network) {
      const Init init{Init::uniform, 1 / std::sqrt(static_cast<double>(projector_.dim))};
      return l2_normalize(
          (network / "prototypes").parameter("weight", {prototypes_, projector_.dim}, init));
    };
    const auto embed = [&](const Scope& network, int64_t view) {
      return l2_normalize(projector_(network / "projector", step.features(network, view)));
    };

    // The centre moves as batch-norm's running mean does: a tenth of the way, after the step.
    const Scope teacher = step.teacher();
    Trace& trace = teacher.trace();
    const Variable& center = teacher.statistic("center", prototypes_, 0);
    const Tensor theirs = prototypes_of(teacher);
    const Scalar sharpening = step.now(teacher_temperature_);
    std::vector<Tensor> targets;
    for (int64_t view = 0; view < kFullViews; ++view) {
      const Tensor scores = similarities(embed(teacher, view), theirs);
      trace.observations.push_back({&center, column_means(scores)});
      targets.push_back(softmax((scores - trace.graph.read(center)) / sharpening));
    }

    const Tensor ours = step.frozen_until(frozen_steps_, prototypes_of(step.student()));
    const Scalar temperature = step.now(temperature_);
    std::vector<Tensor> logits;
    for (int64_t view = 0; view < kFullViews + step.local_views(); ++view) {
      const Tensor embedding = embed(step.student(), view);
      if (view == 0) step.watch(embedding);
      logits.push_back(similarities(embedding / temperature, ours));
    }
    step.move_teacher(momentum_);
    return cross_view_entropy(targets, logits);
  }

 private:
  Ramp temperature_;
  Ramp teacher_temperature_;
  Ramp momentum_;
  Head projector_;
  int64_t prototypes_;
  int64_t frozen_steps_;
};

}  // namespace

std::unique_ptr<const Method> make_dino(Options& options, const RunFacts& facts) {
  return std::make_unique<Dino>(options, facts);
}

}  // namespace passl
