// A Simple Framework for Contrastive Learning of Visual Representations: Chen et al., 2020.

#include "losses/nt_xent.h"
#include "models/fitted_settings.h"
#include "models/head.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class Simclr final : public Method {
 public:
  Simclr(Options& options, const RunFacts& facts)
      : temperature_(read_temperature(options, facts, 0.1)),
        projector_(read_head(options, facts, {.ending = Head::norm})),
        contrast_weight_(options.number("contrast_weight", kPositive, {1})),
        consistency_weight_(options.number("consistency_weight", kNonNegative, {0})) {}

  std::string collapse_remedy() const override { return "a lower method.temperature"; }

  Tensor loss(Step& step) const override {
    const auto encode = [&](size_t view) {
      return l2_normalize(
          projector_(step.student() / "projector", step.features(step.student(), view)));
    };
    const Tensor a = encode(0);  // [batch, dim], with rows of unit length
    const Tensor b = encode(1);
    const Tensor numbers = step.image_numbers();
    const Scalar temperature = step.now(temperature_);

    step.watch(a);
    const Tensor contrast = nt_xent(a, b, numbers, temperature) * contrast_weight_;
    if (consistency_weight_ == 0) return contrast;
    // PASSL's SimCLR adds this second term, which the paper does not have.
    return contrast + contrast_consistency(a, b, numbers, temperature) * consistency_weight_;
  }

 private:
  Ramp temperature_;
  Head projector_;
  double contrast_weight_;
  double consistency_weight_;
};

}  // namespace

std::unique_ptr<const Method> make_simclr(Options& options, const RunFacts& facts) {
  return std::make_unique<Simclr>(options, facts);
}

}  // namespace passl
