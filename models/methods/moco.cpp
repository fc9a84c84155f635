// Momentum Contrast: He et al., 2020 (v1) and Chen et al., 2020 (v2). The two differ only in their
// defaults: v2 adds a hidden layer to the head, blur and a cosine schedule.

#include "losses/info_nce.h"
#include "models/fitted_settings.h"
#include "models/head.h"
#include "models/key_encoder.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class Moco final : public Method {
 public:
  Moco(Options& options, const RunFacts& facts)
      : temperature_(read_temperature(options, facts, 0.2)),
        key_encoder_(options, facts),
        queue_size_(read_queue_size(options, facts, 65536)),
        projector_(read_head(options, facts, {.bias = Head::all, .hidden_norm = false})) {}

  int64_t fewest_groups() const override { return key_encoder_.fewest_groups(); }
  std::string collapse_remedy() const override { return "a higher method.momentum"; }

  Tensor loss(Step& step) const override {
    const auto encode = [&](const Scope& encoder, Tensor images) {
      return l2_normalize(projector_(encoder / "projector", step.backbone()(encoder, images)));
    };
    const Tensor key = key_encoder_(step, encode);              // [batch, dim], from the teacher
    const Tensor query = encode(step.student(), step.view(0));  // [batch, dim]
    const Queue queue = step.queue("queue", queue_size_, projector_.dim);  // the negatives

    step.watch(query);
    step.enqueue(queue, key);
    return info_nce(query, key, queue.rows, step.now(temperature_));
  }

 private:
  Ramp temperature_;
  KeyEncoder key_encoder_;
  int64_t queue_size_;
  Head projector_;
};

}  // namespace

std::unique_ptr<const Method> make_moco(Options& options, const RunFacts& facts) {
  return std::make_unique<Moco>(options, facts);
}

}  // namespace passl
