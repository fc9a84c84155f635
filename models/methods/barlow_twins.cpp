// Barlow Twins: Zbontar et al., 2021.

#include "losses/redundancy.h"
#include "models/head.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class BarlowTwins final : public Method {
 public:
  BarlowTwins(Options& options, const RunFacts& facts)
      : projector_(read_head(options, facts,
                             {.hidden = 4 * Head::kFeatures,
                              .dim = 4 * Head::kFeatures,
                              .layers = 3,
                              .ending = Head::norm_without_affine})),
        redundancy_weight_(options.number("redundancy_weight", kNonNegative, {0.0051})) {}

  std::string collapse_remedy() const override { return "a higher method.redundancy_weight"; }

  Tensor loss(Step& step) const override {
    const Scope network = step.student();
    // The head's last batch-norm standardises each dimension of these [batch, dim] embeddings.
    const Tensor a = projector_(network / "projector", step.features(network, 0));
    const Tensor b = projector_(network / "projector", step.features(network, 1));
    step.watch(a);
    return barlow_twins_loss(a, b, redundancy_weight_);
  }

 private:
  Head projector_;
  double redundancy_weight_;
};

}  // namespace

std::unique_ptr<const Method> make_barlow_twins(Options& options, const RunFacts& facts) {
  return std::make_unique<BarlowTwins>(options, facts);
}

}  // namespace passl
