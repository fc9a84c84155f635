// Propagate Yourself: Xie et al., 2021.

#include "core/graph/extents.h"
#include "core/operations/matrices.h"
#include "losses/cosine.h"
#include "losses/overlap.h"
#include "models/fitted_settings.h"
#include "models/head.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

class Pixpro final : public Method {
 public:
  Pixpro(Options& options, const RunFacts& facts)
      : momentum_(read_rising_momentum(options, facts, 0.99)),
        projector_(read_head(options, facts, {.hidden = 4096, .dim = 256, .bias = Head::all})),
        predictor_(read_predictor(options, projector_, 1, Head::all)),
        pos_ratio_(options.number("pos_ratio", kPositive, {0.7})),
        sharpness_(options.number("sharpness", {1, 16}, {2})),
        instance_weight_(options.number("instance_weight", kNonNegative, {0})) {}

  std::string collapse_remedy() const override {
    return "a higher method.momentum or method.instance_weight";
  }

  Tensor loss(Step& step) const override {
    const Scope student = step.student();
    const Scope teacher = step.teacher();
    const auto one_way = [&](size_t student_view, size_t teacher_view) {
      // A map is [batch, height, width, features], and `target` is [batch, cells, dim].
      const Tensor teacher_map = step.backbone().features(teacher, step.view(teacher_view)).map;
      const Tensor target = l2_normalize(cells(projector_(teacher / "projector", teacher_map)));
      const Tensor student_map = step.backbone().features(student, step.view(student_view)).map;
      const Tensor projection = projector_(student / "projector", student_map);
      step.watch(average_pool(projection));

      // The pixel-level loss pulls together the cells that lie close in the original image.
      const Tensor boxes = step.crop_boxes(student_view);
      const Tensor pairs = overlapping_cells(boxes, step.crop_boxes(teacher_view),
                                             Extents(student_map.type()), pos_ratio_);
      const Tensor loss = mean_pair_cosine(propagate(student, projection), target, pairs) * -2.0;
      if (instance_weight_ == 0) return loss;

      // The instance-level loss is BYOL's, on the averages of the cells.
      const Tensor instance_target = average_pool(projector_(teacher / "instance", teacher_map));
      const Tensor prediction =
          predictor_(student / "predictor", projector_(student / "instance", student_map));
      return loss +
             mean_cosine(average_pool(prediction), instance_target) * (-2 * instance_weight_);
    };

    step.move_teacher(momentum_);
    const Tensor first = one_way(0, 1);
    return first + one_way(1, 0);
  }

 private:
  /// The paper's pixel propagation module: each cell becomes a blend of the cells that are like it.
  /// It maps [batch, height, width, dim] to [batch, cells, dim], with cells of unit length.
  Tensor propagate(const Scope& network, Tensor map) const {
    const Tensor values = l2_normalize(cells(linear(
        network / "propagation", map, {.outputs = projector_.dim, .init = projector_.init})));
    const Tensor directions = l2_normalize(cells(map));
    const Tensor weights = pow(relu(similarities_by_image(directions, directions)), sharpness_);
    return l2_normalize(matmul(weights, values, {.batched = true}));
  }

  Ramp momentum_;
  Head projector_;
  Head predictor_;  // used only by the instance-level loss
  double pos_ratio_;
  double sharpness_;
  double instance_weight_;
};

}  // namespace

std::unique_ptr<const Method> make_pixpro(Options& options, const RunFacts& facts) {
  return std::make_unique<Pixpro>(options, facts);
}

}  // namespace passl
