// Bootstrap Your Own Latent: Grill et al., 2020.

#include "losses/cosine.h"
#include "losses/cross_entropy.h"
#include "models/fitted_settings.h"
#include "models/head.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class Byol final : public Method {
 public:
  Byol(Options& options, const RunFacts& facts)
      : momentum_(read_rising_momentum(options, facts, 0.996)),
        projector_(read_head(options, facts, {.hidden = 4096, .dim = 256})),
        predictor_(read_predictor(options, projector_)),
        starts_apart_(options.choice("teacher_start", {"copy", "random"}, {"copy"}) == "random") {
    const Default<bool> fitted{facts.classes > 1, "if the images have labels"};
    if (options.flag("online_probe",
                     options.is_auto("online_probe") ? fitted : Default<bool>{false})) {
      classes_ = read_classes(options, facts);
    } else {
      options.unused("classes", "there is no online probe");
    }
  }

  std::string collapse_remedy() const override {
    return "a higher method.momentum or method.predictor_dim";
  }

  Tensor loss(Step& step) const override {
    const Scope student = step.student();
    const Scope teacher = starts_apart_ ? step.teacher().starting_apart() : step.teacher();
    // The student predicts the teacher's projection of the other view. Both are [batch, dim].
    const auto prediction_error = [&](Tensor features, size_t target_view) {
      const Tensor target = projector_(teacher / "projector", step.features(teacher, target_view));
      const Tensor projection = projector_(student / "projector", features);
      step.watch(projection);
      return direction_error(predictor_(student / "predictor", projection), target);
    };

    step.move_teacher(momentum_);
    const Tensor features = step.features(student, 0);
    const Tensor first = prediction_error(features, 1);
    const Tensor loss = first + prediction_error(step.features(student, 1), 0);
    if (classes_ == 0) return loss;
    // The online probe is a classifier that learns beside the backbone, but sends it no gradient.
    const Tensor logits = classifier(student, stop_gradient(features), classes_);
    return loss + cross_entropy(logits, step.labels());
  }

 private:
  Ramp momentum_;
  Head projector_;
  Head predictor_;
  bool starts_apart_;
  int64_t classes_ = 0;  // 0 without an online probe
};

}  // namespace

std::unique_ptr<const Method> make_byol(Options& options, const RunFacts& facts) {
  return std::make_unique<Byol>(options, facts);
}

}  // namespace passl
