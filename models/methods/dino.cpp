// Emerging Properties in Self-Supervised Vision Transformers: Caron et al., 2021.

#include <cmath>

#include "core/runtime/batch_source.h"
#include "losses/cross_entropy.h"
#include "models/fitted_settings.h"
#include "models/head.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

/// The centre is a running statistic, which the trainer moves at the rate that they all share.
constexpr double kCenterMomentum = 0.9;
static_assert(kCenterMomentum == 1 - kStatisticUpdateRate);

class Dino final : public Method {
 public:
  Dino(Options& options, const RunFacts& facts)
      : student_temperature_(read_temperature(options, facts, 0.1)),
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
    const Scope student = step.student();
    const Scope teacher = step.teacher();

    // The teacher's centred and sharpened scores for the full views are the targets.
    const Variable& center = teacher.statistic("center", prototypes_, 0);  // [prototypes]
    const Tensor teacher_prototypes = prototypes_of(teacher);
    const Scalar teacher_temperature = step.now(teacher_temperature_);
    std::vector<Tensor> targets;  // each [batch, prototypes]
    for (int64_t view = 0; view < kFullViews; ++view) {
      const Tensor scores = similarities(embed(step, teacher, view), teacher_prototypes);
      // Afterwards, center = kCenterMomentum * center + (1 - kCenterMomentum) * mean of the scores.
      teacher.observe(center, column_means(scores));
      const Tensor centred = scores - teacher.trace().graph.read(center);
      targets.push_back(softmax(centred / teacher_temperature));
    }

    // The student predicts them from every other view, the local ones included.
    const Tensor student_prototypes = step.frozen_until(frozen_steps_, prototypes_of(student));
    const Scalar student_temperature = step.now(student_temperature_);
    std::vector<Tensor> logits;  // each [batch, prototypes]
    for (int64_t view = 0; view < kFullViews + step.local_views(); ++view) {
      const Tensor embedding = embed(step, student, view);
      if (view == 0) step.watch(embedding);
      logits.push_back(similarities(embedding / student_temperature, student_prototypes));
    }
    step.move_teacher(momentum_);
    return cross_view_entropy(targets, logits);
  }

 private:
  /// Returns [batch, dim], with rows of unit length.
  Tensor embed(Step& step, const Scope& network, int64_t view) const {
    return l2_normalize(projector_(network / "projector", step.features(network, view)));
  }

  /// Returns the paper's weight-normalised last layer: [prototypes, dim], with rows of unit length.
  Tensor prototypes_of(const Scope& network) const {
    const Init init{Init::uniform, 1 / std::sqrt(static_cast<double>(projector_.dim))};
    return l2_normalize(
        (network / "prototypes")
            .parameter("weight", VariableKind::linear_weight, {prototypes_, projector_.dim}, init));
  }

  Ramp student_temperature_;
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
