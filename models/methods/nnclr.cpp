// With a Little Help from My Friends: Dwibedi et al., 2021.

#include "losses/nt_xent.h"
#include "models/fitted_settings.h"
#include "models/head.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class Nnclr final : public Method {
 public:
  Nnclr(Options& options, const RunFacts& facts)
      : temperature_(read_temperature(options, facts, 0.1)),
        queue_size_(read_queue_size(options, facts, 98304)),
        projector_(read_head(options, facts,
                             {.hidden = 2048, .dim = 256, .layers = 3, .ending = Head::norm})),
        predictor_(read_predictor(options, projector_, 2, Head::last_layer)) {}

  std::string collapse_remedy() const override { return "a higher method.queue_size"; }

  Tensor loss(Step& step) const override {
    const Scope network = step.student();
    const Queue queue = step.queue("queue", queue_size_, projector_.dim);
    const Tensor numbers = step.image_numbers();
    const Scalar temperature = step.now(temperature_);
    // One view's nearest neighbour in the queue stands in for it, and is contrasted with the other
    // view's prediction. All of them are [batch, dim].
    const auto contrast = [&](Tensor replaced, Tensor other) {
      const Tensor neighbours =
          matmul(one_hot_maximum(similarities(replaced, queue.rows)), queue.rows);
      const Tensor predictions = l2_normalize(predictor_(network / "predictor", other));
      return nt_xent(neighbours, predictions, numbers, temperature);
    };
    const Tensor a = projector_(network / "projector", step.features(network, 0));
    const Tensor b = projector_(network / "projector", step.features(network, 1));

    step.watch(a);
    step.enqueue(queue, l2_normalize(a));
    const Tensor first = contrast(a, b);
    return (first + contrast(b, a)) / 2;
  }

 private:
  Ramp temperature_;
  int64_t queue_size_;
  Head projector_;
  Head predictor_;
};

}  // namespace

std::unique_ptr<const Method> make_nnclr(Options& options, const RunFacts& facts) {
  return std::make_unique<Nnclr>(options, facts);
}

}  // namespace passl
