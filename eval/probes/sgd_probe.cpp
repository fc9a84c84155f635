#include "eval/probes/sgd_probe.h"

#include <algorithm>

#include "core/operations/matrices.h"
#include "core/operations/updates.h"
#include "core/ops.h"

namespace passl {

SgdProbe::SgdProbe(Backend& backend, int64_t columns, int64_t classes, int64_t batch_size,
                   const std::vector<double>& rates)
    : heads_(std::ssize(rates)) {
  const auto declare = [&](const char* name, const Shape& shape) {
    return variables_.declare(name, {DType::f32, shape}, Region::exchange);
  };
  features_ = declare("features", {batch_size, columns + 1});
  labels_ = declare("labels", {batch_size * heads_, 1});
  schedule_ = declare("schedule", {});
  weights_ = declare("weights", {heads_ * classes, columns + 1});
  const Variable velocity = declare("velocity", weights_.type.shape);
  store_ = std::make_unique<Store>(backend, variables_);

  // Without weight decay, scaling a classifier's gradient is the same as scaling its learning rate.
  std::vector<double> factors;
  for (const double rate : rates)
    factors.insert(factors.end(), classes, rate / static_cast<double>(batch_size));
  const Tensor features = graph_.read(features_);
  const Tensor logits =
      reshape(similarities(features, graph_.read(weights_)), {batch_size * heads_, classes});
  const Tensor logit_gradients = reshape(softmax(logits) - one_hot(logits, graph_.read(labels_)),
                                         {batch_size, heads_ * classes});
  const Tensor gradient =
      matmul(logit_gradients * graph_.constant({DType::f32, {heads_ * classes}}, factors), features,
             {.transpose_a = true});
  const Tensor one = graph_.constant(schedule_.type, {1});
  graph_.update(op::SgdUpdate{.momentum = 0.9}, {one, gradient, one, graph_.read(schedule_)},
                {weights_, velocity});
  program_ = std::make_unique<Program>(backend, graph_);
  program_->bind(*store_);
}

void SgdProbe::step(const LabelledFeatures& batch, double schedule) {
  Matrix features{features_.type.columns()};
  std::vector<float> labels;
  for (int64_t i = 0; i < batch.features.rows(); ++i) {
    features.append(batch.features.row(i));
    features.values.push_back(1);
    if (batch.labels[i] < 0) std::fill_n(features.values.rbegin(), features.columns, 0);
    labels.insert(labels.end(), heads_, static_cast<float>(std::max(batch.labels[i], 0)));
  }
  store_->write_bytes(features_, std::as_bytes(std::span(features.values)));
  store_->write_bytes(labels_, std::as_bytes(std::span(labels)));
  store_->write_scalar(schedule_, schedule);
  program_->run();
}

std::vector<Matrix> SgdProbe::weights() const {
  std::vector<float> all(weights_.type.elements());
  store_->read_bytes(weights_, std::as_writable_bytes(std::span(all)));
  std::vector<Matrix> each;
  const int64_t size = std::ssize(all) / heads_;
  for (auto first = all.begin(); first != all.end(); first += size)
    each.push_back({weights_.type.columns(), {first, first + size}});
  return each;
}

}  // namespace passl
