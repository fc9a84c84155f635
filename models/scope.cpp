#include "models/scope.h"

namespace passl {

Scope Scope::operator/(std::string_view name) const {
  Scope inner = *this;
  inner.prefix_.append(name).append(".");
  return inner;
}

Scope Scope::over_whole_batch() const {
  Scope same = *this;
  same.norm_groups_ = 1;
  return same;
}

Scope Scope::with_fixed_weights() const {
  Scope same = with_fixed_statistics();
  same.has_fixed_weights_ = true;
  return same;
}

Scope Scope::with_fixed_statistics() const {
  Scope same = *this;
  same.has_fixed_statistics_ = true;
  return same;
}

Scope Scope::network() const {
  Scope root = *this;
  root.prefix_.clear();
  return root;
}

Scope Scope::as_frozen_teacher() const {
  Scope same = with_fixed_weights();
  same.fixed_region_ = Region::frozen_teacher;
  return same;
}

Scope Scope::on_running_statistics() const {
  Scope same = *this;
  same.on_running_statistics_ = true;
  return same;
}

Scope Scope::starting_apart() const {
  Scope same = *this;
  same.starts_apart_ = true;
  return same;
}

Tensor Scope::parameter(std::string_view name, VariableKind kind, const Shape& shape,
                        Init init) const {
  Variables& variables = trace_->variables;
  const Variable& weight =
      trace_->declare(prefix_ + std::string(name), {trace_->master, shape},
                      has_fixed_weights_ ? fixed_region_ : Region::parameters, kind, init);
  if (role_ != Role::teacher || has_fixed_weights_) return trace_->graph.read(weight);
  if (!starts_apart_) init = {.kind = Init::copy, .source = &weight};
  return trace_->graph.read(variables.mirror(weight, Region::teacher, kTeacherPrefix, init));
}

const Variable& Scope::statistic(std::string_view name, int64_t channels, double start) const {
  // A teacher that measures its own batches has running statistics of its own.
  const std::string owner(role_ == Role::teacher && uses_batch_statistics() ? kTeacherPrefix : "");
  const Variable& statistic =
      trace_->declare(owner + prefix_ + std::string(name), {trace_->master, {channels}},
                      has_fixed_statistics_ ? fixed_region_ : Region::statistics,
                      VariableKind::statistic, {Init::constant, start});
  if (has_fixed_statistics_ || !on_running_statistics_) return statistic;
  return trace_->variables.mirror(statistic, Region::teacher_statistics, kTeacherPrefix,
                                  statistic.init);
}

}  // namespace passl
