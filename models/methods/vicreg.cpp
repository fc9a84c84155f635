// Variance-Invariance-Covariance Regularization: Bardes, Ponce and LeCun, 2022.

#include "losses/redundancy.h"
#include "models/head.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class Vicreg final : public Method {
 public:
  Vicreg(Options& options, const RunFacts& facts)
      : projector_(read_head(options, facts,
                             {.hidden = 4 * Head::kFeatures,
                              .dim = 4 * Head::kFeatures,
                              .layers = 3,
                              .bias = Head::hidden_layers})),
        weights_{.invariance = options.number("invariance_weight", kNonNegative, {25}),
                 .variance = options.number("variance_weight", kNonNegative, {25}),
                 .covariance = options.number("covariance_weight", kNonNegative, {1})} {}

  std::string collapse_remedy() const override {
    return "a higher method.variance_weight or method.covariance_weight";
  }

  Tensor loss(Step& step) const override {
    const Scope network = step.student();
    // Both views go through the one network, and give embeddings of [batch, dim].
    const Tensor a = projector_(network / "projector", step.features(network, 0));
    const Tensor b = projector_(network / "projector", step.features(network, 1));
    step.watch(a);
    return vicreg_loss(a, b, weights_);
  }

 private:
  Head projector_;
  VicregWeights weights_;
};

}  // namespace

std::unique_ptr<const Method> make_vicreg(Options& options, const RunFacts& facts) {
  return std::make_unique<Vicreg>(options, facts);
}

}  // namespace passl
