// Emerging Properties in Self-Supervised Vision Transformers: Caron et al., 2021. With
// `patch_weight`, it adds the masked-patch loss of iBOT (Zhou et al., 2022), as DINOv2 does.

#include <cmath>

#include "core/layer_ops.h"
#include "core/runtime/batch_source.h"
#include "losses/cross_entropy.h"
#include "models/draws/masks.h"
#include "models/fitted_settings.h"
#include "models/head.h"
#include "models/methods/methods.h"

namespace passl {
namespace {

/// The centre is a running statistic, which the trainer moves at the rate that they all share.
constexpr double kCenterMomentum = 0.9;
static_assert(kCenterMomentum == 1 - kStatisticUpdateRate);

class Dino final : public Method {
 public:
  Dino(Options& options, const RunFacts& facts)
      : student_temperature_(read_temperature(options, facts, 0.1)),
        teacher_temperature_(read_temperature(options, facts, 0.04, "teacher_temperature")),
        momentum_(read_rising_momentum(options, facts, 0.996)),
        projector_(read_head(options, facts,
                             {.hidden = 2048,
                              .dim = 256,
                              .layers = 3,
                              .bias = Head::all,
                              .hidden_norm = false,
                              .gelu = true,
                              .init = LinearInit::normal_02})),
        prototypes_(read_prototypes(options, facts, 65536, 16)),
        frozen_steps_(read_frozen_steps(options, facts)),
        patch_weight_(options.number("patch_weight", kNonNegative, {0})) {
    if (patch_weight_ > 0 && !facts.tokens)
      options.refuse("patch_weight", "only a ViT has patches to mask. Use 0");
    if (patch_weight_ > 0 && (projector_.hidden_norm || projector_.ending != Head::bare))
      options.refuse(
          "patch_weight",
          "patches need a head without batch-norm. Use head_norm: false and head_ending: bare");
  }

  bool takes_local_views() const override { return true; }
  std::string collapse_remedy() const override {
    return "method.head_ending: norm, a lower method.teacher_temperature, or a higher "
           "method.momentum";
  }

  Tensor loss(Step& step) const override {
    const Scope student = step.student();
    const Scope teacher = step.teacher();

    // The teacher's centred and sharpened scores for the full views are the targets.
    const Variable& center = teacher.statistic("center", prototypes_, 0);  // [prototypes]
    const Tensor teacher_prototypes = prototypes_of(teacher);
    const Scalar teacher_temperature = step.now(teacher_temperature_);
    const auto target_of = [&](Tensor features, const Variable& mean) {
      const Tensor scores = similarities(embed(teacher, features), teacher_prototypes);
      // Afterwards, mean = kCenterMomentum * mean + (1 - kCenterMomentum) * mean of the scores.
      teacher.observe(mean, column_means(scores));
      return softmax((scores - teacher.trace().graph.read(mean)) / teacher_temperature);
    };
    std::vector<Tensor> targets;         // each [batch, prototypes]
    std::vector<Tensor> teacher_tokens;  // each [batch, tokens, features]
    for (int64_t view = 0; view < kFullViews; ++view) {
      const TokenFeatures features = encode(step, teacher, view, {});
      targets.push_back(target_of(features.pooled, center));
      teacher_tokens.push_back(features.tokens);
    }

    // The student predicts them from every other view, the local ones included.
    const Tensor student_prototypes = step.frozen_until(frozen_steps_, prototypes_of(student));
    const Scalar student_temperature = step.now(student_temperature_);
    const auto logits_of = [&](Tensor embedding) {
      return similarities(embedding / student_temperature, student_prototypes);
    };
    std::vector<Tensor> logits;  // each [batch, prototypes]
    std::vector<Tensor> patch_losses;
    for (int64_t view = 0; view < kFullViews + step.local_views(); ++view) {
      const std::optional<PatchBlocks> mask =
          masks(view) ? std::optional(PatchBlocks(step, view)) : std::nullopt;
      const TokenFeatures features =
          encode(step, student, view, {.hidden = mask ? mask->hidden : Tensor{}});
      const Tensor embedding = embed(student, features.pooled);
      if (view == 0) step.watch(embedding);
      logits.push_back(logits_of(embedding));
      if (!mask) continue;

      // For each patch that it was not shown, it also predicts the teacher's scores in the same
      // view.
      const Tensor target = target_of(gather_tokens(teacher_tokens[view], mask->places),
                                      teacher.statistic("patch_center", prototypes_, 0));
      const Tensor guess = logits_of(embed(student, gather_tokens(features.tokens, mask->places)));
      patch_losses.push_back(weighted_cross_entropy(guess, target, mask->weights));
    }

    step.move_teacher(momentum_);
    Tensor loss = cross_view_entropy(targets, logits);
    for (const Tensor term : patch_losses) loss = loss + term * (patch_weight_ / kFullViews);
    return loss;
  }

 private:
  bool masks(int64_t view) const { return patch_weight_ > 0 && view < kFullViews; }

  /// The tokens are absent unless the patch loss covers this view.
  TokenFeatures encode(Step& step, const Scope& network, int64_t view,
                       const PatchMask& mask) const {
    if (!masks(view)) return {.tokens = {}, .pooled = step.features(network, view)};
    return step.backbone().masked_features(network, step.view(view), mask);
  }

  /// Returns [..., dim], with rows of unit length.
  Tensor embed(const Scope& network, Tensor features) const {
    return l2_normalize(projector_(network / "projector", features));
  }

  /// Returns the paper's weight-normalised last layer: [prototypes, dim], with rows of unit length.
  Tensor prototypes_of(const Scope& network) const {
    const Init init{Init::uniform, 1 / std::sqrt(static_cast<double>(projector_.dim))};
    return l2_normalize(
        (network / "prototypes")
            .parameter("weight", VariableKind::linear_weight, {prototypes_, projector_.dim}, init));
  }

  Ramp student_temperature_;
  Ramp teacher_temperature_;
  Ramp momentum_;
  Head projector_;
  int64_t prototypes_;
  int64_t frozen_steps_;
  double patch_weight_;
};

}  // namespace

std::unique_ptr<const Method> make_dino(Options& options, const RunFacts& facts) {
  return std::make_unique<Dino>(options, facts);
}

}  // namespace passl
