// An Empirical Study of Training Self-Supervised Vision Transformers: Chen, Xie and He, 2021. The
// heads are those that it gives a ResNet, and a ViT's defaults change them.

#include "losses/info_nce.h"
#include "models/fitted_settings.h"
#include "models/head.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class MocoV3 final : public Method {
 public:
  MocoV3(Options& options, const RunFacts& facts)
      : temperature_(read_temperature(options, facts, 1)),
        momentum_(read_rising_momentum(options, facts, 0.99)),
        projector_(read_head(options, facts,
                             {.hidden = 4096, .dim = 256, .ending = Head::norm_without_affine})),
        predictor_(read_predictor(options, projector_)) {
    predictor_.ending = read_ending(options, "predictor_ending", Head::bare);
  }

  std::string collapse_remedy() const override { return "a lower method.temperature"; }

  Tensor loss(Step& step) const override {
    const Scalar temperature = step.now(temperature_);
    const auto project = [&](const Scope& network, size_t view) {
      return projector_(network / "projector", step.features(network, view));
    };
    const auto contrast = [&](size_t query_view, size_t key_view) {
      const Tensor key = l2_normalize(project(step.teacher(), key_view));  // [batch, dim]
      const Tensor query = l2_normalize(
          predictor_(step.student() / "predictor", project(step.student(), query_view)));
      step.watch(query);
      // The paper scales each of the two directions by twice the temperature.
      return in_batch_info_nce(query, key, temperature) * temperature * 2;
    };

    step.move_teacher(momentum_);
    const Tensor first = contrast(0, 1);
    return first + contrast(1, 0);
  }

 private:
  Ramp temperature_;
  Ramp momentum_;
  Head projector_;
  Head predictor_;
};

}  // namespace

std::unique_ptr<const Method> make_moco_v3(Options& options, const RunFacts& facts) {
  return std::make_unique<MocoV3>(options, facts);
}

}  // namespace passl
