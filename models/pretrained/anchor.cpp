#include "models/pretrained/anchor.h"

#include <utility>

namespace passl {
namespace {

class Anchored final : public Method {
 public:
  Anchored(std::shared_ptr<const Method> method, double weight)
      : method_(std::move(method)), weight_(weight) {}

  Tensor loss(Step& step) const override {
    const Tensor own = method_->loss(step);
    Trace& trace = step.student().trace();
    const Scope start = Scope(trace, Role::inference).with_fixed_weights() / kStartScope;
    // Features of masked images differ from the start's anyway, so the student sees a whole view
    // too.
    const bool is_whole = static_cast<bool>(trace.featured_images);
    const Tensor anchor = step.backbone()(start, is_whole ? trace.featured_images : step.view(0));
    const Tensor drift = (is_whole ? trace.features : step.features(step.student(), 0)) -
                         anchor;  // [batch, features]
    const Tensor squared_length = row_sums(anchor * anchor) + 1e-6;
    return own + mean(row_sums(drift * drift) / squared_length) * weight_;
  }

  int64_t fewest_groups() const override { return method_->fewest_groups(); }
  bool takes_local_views() const override { return method_->takes_local_views(); }
  int64_t classes() const override { return method_->classes(); }
  const FrozenTeacher* frozen_teacher() const override { return method_->frozen_teacher(); }
  std::string collapse_remedy() const override { return method_->collapse_remedy(); }

 private:
  std::shared_ptr<const Method> method_;
  double weight_;
};

}  // namespace

std::unique_ptr<const Method> with_anchor(std::shared_ptr<const Method> method, double weight) {
  return std::make_unique<Anchored>(std::move(method), weight);
}

}  // namespace passl
