// Feature distillation: the student predicts a frozen teacher's pooled features and its feature
// map, from the same view. Both networks see the same pixels, as Beyer et al., 2022, advise.

#include "losses/cosine.h"
#include "models/layers.h"
#include "models/methods/methods.h"
#include "models/pretrained/resampling.h"

namespace passl {
namespace {

class Distill final : public Method {
 public:
  Distill(Options& options, const RunFacts& facts)
      : teacher_(options, facts.input, facts.open_teacher),
        dense_weight_(options.number("dense_weight", kFraction, {0.5})),
        centers_(options.flag("center_targets", {true})) {}

  const FrozenTeacher* frozen_teacher() const override { return &teacher_; }
  std::string collapse_remedy() const override { return "a lower optimizer.lr"; }

  Tensor loss(Step& step) const override {
    const Scope student = step.student();
    const Features target = teacher_(step, 0);
    const auto [map, pooled] = step.backbone().features(student, step.view(0));
    const int64_t dim = target.pooled.type().columns();
    const Tensor summary = linear(student / "pooled_head", pooled, {.outputs = dim});
    step.watch(summary);

    // The teacher's map is usually the finer one, so each cell predicts up to 2 x 2 of its own.
    const Grid grid{.rows = map.shape()[1], .columns = map.shape()[2]};
    const int64_t split = 2 * target.map.shape()[1] >= 3 * grid.rows ? 2 : 1;
    const Tensor tokens = resample_by_cell(step, target.map, grid, split);  // [batch, tokens, dim]
    const Tensor predicted = reshape(
        linear(student / "dense_head", map, {.outputs = split * split * tokens.type().columns()}),
        tokens.shape());

    const Tensor pooled_error = direction_error(summary, centered(step, "pooled", target.pooled));
    const Tensor dense_error = direction_error(predicted, centered(step, "dense", tokens));
    return pooled_error * (1 - dense_weight_) + dense_error * dense_weight_;
  }

 private:
  /// Subtracts the running mean of the targets. If all images look alike, most of each target is
  /// that mean, and a cosine would hardly depend on what tells the images apart.
  Tensor centered(Step& step, const std::string& name, Tensor targets) const {
    if (!centers_) return targets;
    const Scope scope = step.student() / "centers" / name;
    const Variable& center = scope.statistic("mean", targets.type().columns(), 0);
    scope.observe(center, column_means(targets));
    // The running mean starts at 0. Dividing it by the running mean of 1 makes up for that.
    const Variable& weight = scope.statistic("weight", 1, 0);
    scope.observe(weight, column_means(affine(step.image_numbers(), 0, 1)));
    Graph& graph = scope.trace().graph;
    return targets - graph.read(center) / at_least(graph.read(weight), kStatisticUpdateRate / 2);
  }

  FrozenTeacher teacher_;
  double dense_weight_;
  bool centers_;
};

}  // namespace

std::unique_ptr<const Method> make_distill(Options& options, const RunFacts& facts) {
  return std::make_unique<Distill>(options, facts);
}

}  // namespace passl
