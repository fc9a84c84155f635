// Classification with labels: from scratch, from `pretrained` weights, or on a frozen backbone.

#include "losses/cross_entropy.h"
#include "models/draws/mixing.h"
#include "models/fitted_settings.h"
#include "models/layers.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class Supervised final : public Method {
 public:
  Supervised(Options& options, const RunFacts& facts)
      : classes_(read_classes(options, facts)),
        smoothing_(options.number("label_smoothing", kFraction, {0})),
        mixing_(options) {}

  int64_t classes() const override { return classes_; }

  Tensor loss(Step& step) const override {
    if (mixing_) {
      const MixedBatch batch = mixing_(step);
      const Tensor logits =
          classifier(step.student(), step.backbone()(step.student(), batch.images), classes_);
      return mixed_cross_entropy(logits, step.labels(), batch.other_labels, batch.shares,
                                 smoothing_);
    }
    const Tensor logits = classifier(step.student(), step.features(step.student(), 0), classes_);
    return cross_entropy(logits, step.labels(), smoothing_);
  }

 private:
  int64_t classes_;
  double smoothing_;
  Mixing mixing_;
};

}  // namespace

std::unique_ptr<const Method> make_supervised(Options& options, const RunFacts& facts) {
  return std::make_unique<Supervised>(options, facts);
}

}  // namespace passl
