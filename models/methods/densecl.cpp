// Dense Contrastive Learning for Self-Supervised Visual Pre-Training: Wang et al., 2021.

#include "core/operations/matrices.h"
#include "losses/info_nce.h"
#include "models/fitted_settings.h"
#include "models/head.h"
#include "models/key_encoder.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class Densecl final : public Method {
 public:
  Densecl(Options& options, const RunFacts& facts)
      : temperature_(read_temperature(options, facts, 0.2)),
        key_encoder_(options, facts),
        queue_size_(read_queue_size(options, facts, 65536)),
        head_(read_head(options, facts, {.bias = Head::all, .hidden_norm = false})),
        dense_weight_(options.number("dense_weight", kFraction, {0.5})) {}

  int64_t fewest_groups() const override { return key_encoder_.fewest_groups(); }
  std::string collapse_remedy() const override {
    return "a higher method.momentum or a lower method.dense_weight";
  }

  Tensor loss(Step& step) const override {
    const Scope student = step.student();
    const Scope teacher = step.teacher();
    // A map is [batch, height, width, features], and its grid is [batch, height, width, dim].
    Features keys;
    const Tensor key_map = key_encoder_(step, [&](const Scope& encoder, Tensor images) {
      keys = step.backbone().features(encoder, images);
      return keys.map;
    });
    // With batch-norm only the map is back in the batch's order, and a ResNet pools its average.
    const Tensor key_pooled =
        step.backbone().has_batch_norm() ? average_pool(key_map) : keys.pooled;
    const Tensor key = l2_normalize(head_(teacher / "projector", key_pooled));
    const Tensor key_grid = head_(teacher / "grid", key_map);

    const auto [query_map, pooled] = step.backbone().features(student, step.view(0));
    const Tensor query = l2_normalize(head_(student / "projector", pooled));
    const Tensor query_cells = l2_normalize(cells(head_(student / "grid", query_map)));

    // A cell's positive is the key's cell whose backbone features are most like its own.
    // `matches` is [batch, cells, cells], and `key_cells` is [batch, cells, dim].
    const Tensor candidates = l2_normalize(cells(key_map));
    const Tensor matches = one_hot_maximum(similarities_by_image(cells(query_map), candidates));
    const Tensor key_cells = matmul(matches, l2_normalize(cells(key_grid)), {.batched = true});

    const Queue queue = step.queue("queue", queue_size_, head_.dim);
    const Queue grid_queue = step.queue("grid_queue", queue_size_, head_.dim);
    step.watch(query);
    step.enqueue(queue, key);
    step.enqueue(grid_queue, l2_normalize(average_pool(key_grid)));
    const Scalar temperature = step.now(temperature_);
    const Tensor global = info_nce(query, key, queue.rows, temperature) * (1 - dense_weight_);
    return global + info_nce(query_cells, key_cells, grid_queue.rows, temperature) * dense_weight_;
  }

 private:
  Ramp temperature_;
  KeyEncoder key_encoder_;
  int64_t queue_size_;
  Head head_;  // the shape of both heads: one for the pooled features, and one for each cell
  double dense_weight_;
};

}  // namespace

std::unique_ptr<const Method> make_densecl(Options& options, const RunFacts& facts) {
  return std::make_unique<Densecl>(options, facts);
}

}  // namespace passl
