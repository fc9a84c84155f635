// Momentum Contrast: He et al., 2020 (v1) and Chen et al., 2020 (v2). The two differ only in their
// defaults: v2 adds a hidden layer to the head, blur and a cosine schedule.

#include "core/ops.h"
#include "losses/info_nce.h"
#include "models/fitted_settings.h"
#include "models/layers.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class Moco final : public Method {
 public:
  Moco(Options& options, const RunFacts& facts)
      : temperature_(options.number("temperature", kPositive, {0.2})),
        momentum_(read_teacher_momentum(options, facts, 0.999)),
        queue_size_(read_queue_size(options, facts, 65536)),
        hidden_dim_(options.integer("hidden_dim", {0, 1 << 20},
                                    {facts.features, "as wide as the backbone's features"})),
        dim_(options.integer("dim", {1, 1 << 20}, {128})) {}

  int64_t fewest_groups() const override { return 2; }

  Tensor loss(Step& step) const override {
    const auto encode = [&](const Scope& encoder, Tensor images) {
      const Tensor features = step.backbone()(encoder, images);
      return l2_normalize(projection_head(encoder / "projector", features, hidden_dim_, dim_));
    };

    // Keys are normalised among other images than their queries. Otherwise the batch statistics
    // would give the positive away.
    const Tensor shuffled = regroup(step.view(1), step.groups());
    const Tensor key = ungroup(encode(step.teacher(), shuffled), step.groups());
    const Tensor query = encode(step.student(), step.view(0));
    const Queue queue = step.queue("queue", queue_size_, dim_);

    step.move_teacher([momentum = momentum_](int64_t /*step*/) { return momentum; });
    step.enqueue(queue, key);
    return info_nce(query, key, queue.rows, temperature_);
  }

 private:
  double temperature_;
  double momentum_;
  int64_t queue_size_;
  int64_t hidden_dim_;
  int64_t dim_;
};

}  // namespace

std::unique_ptr<const Method> make_moco(Options& options, const RunFacts& facts) {
  return std::make_unique<Moco>(options, facts);
}

}  // namespace passl
