// PASSL's MoCo-BYOL: BYOL's loss, and a little of MoCo's on the projections.

#include "losses/cosine.h"
#include "losses/info_nce.h"
#include "models/fitted_settings.h"
#include "models/head.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class MocoByol final : public Method {
 public:
  MocoByol(Options& options, const RunFacts& facts)
      : temperature_(read_temperature(options, facts, 0.2)),
        momentum_(read_rising_momentum(options, facts, 0.99)),
        queue_size_(read_queue_size(options, facts, 65536)),
        projector_(read_head(options, facts, {.hidden = 4096, .dim = 256, .bias = Head::all})),
        predictor_(read_predictor(options, projector_, 1, Head::all)),
        contrast_weight_(options.number("contrast_weight", kNonNegative, {0.03})) {}

  std::string collapse_remedy() const override {
    return "a higher method.contrast_weight or method.momentum";
  }

  Tensor loss(Step& step) const override {
    const Queue queue = step.queue("queue", queue_size_, projector_.dim);
    const Scalar temperature = step.now(temperature_);
    const auto project = [&](const Scope& network, size_t view) {
      return projector_(network / "projector", step.features(network, view));
    };
    const auto one_way = [&](size_t query_view, size_t key_view) {
      const Tensor key = l2_normalize(project(step.teacher(), key_view));  // [batch, dim]
      const Tensor query = project(step.student(), query_view);
      step.watch(query);
      step.enqueue(queue, key);
      const Tensor error =
          direction_error(predictor_(step.student() / "predictor", query), key) / 2;
      return error + info_nce(l2_normalize(query), key, queue.rows, temperature) * contrast_weight_;
    };

    step.move_teacher(momentum_);
    const Tensor first = one_way(0, 1);
    return first + one_way(1, 0);
  }

 private:
  Ramp temperature_;
  Ramp momentum_;
  int64_t queue_size_;
  Head projector_;
  Head predictor_;
  double contrast_weight_;
};

}  // namespace

std::unique_ptr<const Method> make_moco_byol(Options& options, const RunFacts& facts) {
  return std::make_unique<MocoByol>(options, facts);
}

}  // namespace passl
