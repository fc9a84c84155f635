// Exploring Simple Siamese Representation Learning: Chen and He, 2021.

#include "losses/cosine.h"
#include "models/head.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class Simsiam final : public Method {
 public:
  Simsiam(Options& options, const RunFacts& facts)
      : projector_(read_head(options, facts,
                             {.dim = 2048, .layers = 3, .ending = Head::norm_without_affine})),
        predictor_(read_predictor(options, projector_, 0.25, Head::last_layer)) {}

  std::string collapse_remedy() const override {
    return "a higher method.predictor_dim, or a constant_lr for the predictor in optimizer.groups";
  }

  Tensor loss(Step& step) const override {
    const Scope network = step.student();
    // Both views go through the one network, and give projections of [batch, dim].
    const Tensor a = projector_(network / "projector", step.features(network, 0));
    const Tensor b = projector_(network / "projector", step.features(network, 1));

    step.watch(a);
    // Each view predicts the other's projection. mean_cosine stops the gradient of its target.
    const Tensor first = mean_cosine(predictor_(network / "predictor", a), b);
    return (first + mean_cosine(predictor_(network / "predictor", b), a)) * -0.5;
  }

 private:
  Head projector_;
  Head predictor_;
};

}  // namespace

std::unique_ptr<const Method> make_simsiam(Options& options, const RunFacts& facts) {
  return std::make_unique<Simsiam>(options, facts);
}

}  // namespace passl
