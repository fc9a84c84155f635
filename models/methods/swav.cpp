// Unsupervised Learning of Visual Features by Contrasting Cluster Assignments: Caron et al., 2020.

#include <algorithm>

#include "core/runtime/batch_source.h"
#include "losses/cross_entropy.h"
#include "losses/sinkhorn.h"
#include "models/fitted_settings.h"
#include "models/head.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class Swav final : public Method {
 public:
  Swav(Options& options, const RunFacts& facts)
      : temperature_(read_temperature(options, facts, 0.1)),
        projector_(read_head(options, facts, {.bias = Head::all})),
        prototypes_(read_prototypes(options, facts, 3000, 400)),
        frozen_steps_(read_frozen_steps(options, facts)),
        sinkhorn_{.epsilon = options.number("epsilon", {.low = Sinkhorn::kLeastEpsilon}, {0.05}),
                  .iterations = options.integer("sinkhorn_iterations", {1, 100}, {3})},
        queue_size_(options.integer("queue_size", {0, 1 << 24}, {0})) {
    const Default<double> fitted{static_cast<double>(facts.clock().epochs) * 15 / 200,
                                 "as 15 is to 200 epochs"};
    if (queue_size_ == 0) {
      options.unused("queue_start_epoch", "there is no queue");
    } else {
      // The queue is not used before real embeddings have replaced its random start.
      queue_start_ =
          std::max(facts.clock().steps_in(options.number("queue_start_epoch", {0, 1e9}, fitted)),
                   ceil_div(queue_size_, facts.batch_size));
    }
  }

  bool takes_local_views() const override { return true; }
  std::string collapse_remedy() const override {
    return "a lower method.epsilon, a higher method.freeze_epochs, or a later "
           "method.queue_start_epoch";
  }

  Tensor loss(Step& step) const override {
    const Scope network = step.student();
    const Tensor weights = (network / "prototypes")
                               .parameter("weight", VariableKind::linear_weight,
                                          {prototypes_, projector_.dim}, {Init::unit_rows});
    const Tensor prototypes = step.frozen_until(frozen_steps_, weights);
    const Scalar temperature = step.now(temperature_);
    step.keep_unit_rows(weights);

    // The full views are assigned to prototypes, and every other view predicts those codes.
    std::vector<Tensor> codes;   // [batch, prototypes] for each full view
    std::vector<Tensor> logits;  // [batch, prototypes] for each view
    for (int64_t view = 0; view < kFullViews + step.local_views(); ++view) {
      const Tensor embedding =
          l2_normalize(projector_(network / "projector", step.features(network, view)));
      const Tensor scores = similarities(embedding, prototypes);
      logits.push_back(scores / temperature);
      if (view >= kFullViews) continue;
      step.watch(embedding);
      if (queue_size_ == 0) {
        codes.push_back(sinkhorn_(scores));
        continue;
      }
      const Queue queue = step.queue("queue" + std::to_string(view), queue_size_, projector_.dim);
      const Tensor queued = similarities(queue.rows, prototypes);  // [queue_size, prototypes]
      codes.push_back(sinkhorn_(scores, queued, step.from_step(queue_start_)));
      step.enqueue(queue, embedding);
    }
    return cross_view_entropy(codes, logits);
  }

 private:
  Ramp temperature_;
  Head projector_;
  int64_t prototypes_;
  int64_t frozen_steps_;
  Sinkhorn sinkhorn_;
  int64_t queue_size_;
  int64_t queue_start_ = 0;
};

}  // namespace

std::unique_ptr<const Method> make_swav(Options& options, const RunFacts& facts) {
  return std::make_unique<Swav>(options, facts);
}

}  // namespace passl
