#include "eval/softmax_regression.h"

#include <algorithm>
#include <array>

#include "core/gradients.h"
#include "core/ops.h"
#include "eval/lbfgs.h"
#include "eval/linear_algebra.h"

namespace passl {

SoftmaxRegression::SoftmaxRegression(Backend& backend, const LabelledFeatures& data,
                                     int64_t classes)
    : data_(data), classes_(classes), block_(std::min<int64_t>(data.features.rows(), 2048)) {
  const int64_t rows = data.features.rows();
  const int64_t columns = data.features.columns;
  const auto declare = [&](const char* name, const Shape& shape) {
    return variables_.declare(name, {DType::f32, shape}, Region::exchange);
  };
  features_ = declare("features", {block_, columns});
  targets_ = declare("targets", {block_, classes});
  weights_ = declare("weights", {classes, columns});
  loss_ = declare("loss", {});
  gradient_ = declare("gradient", {classes, columns});
  const Variable moments = declare("moments", {columns, columns});
  store_ = std::make_unique<Store>(backend, variables_);

  // Targets are one-hot, and all zero in the spare rows of a last block, which then add nothing.
  const Tensor targets = graph_.read(targets_);
  const std::array weights{graph_.read(weights_)};
  const Tensor logits = similarities(graph_.read(features_), weights[0]);
  const Tensor loss = sum((row_log_sum_exp(logits) - logits) * targets);
  graph_.emit(gradient_, gradients(loss, weights)[0]);
  graph_.emit(loss_, loss);
  program_ = std::make_unique<Program>(backend, graph_);
  program_->bind(*store_);

  Graph gram;
  const Tensor present = gram.read(features_) * row_sums(gram.read(targets_));
  gram.emit(moments, matmul(present, present, {.transpose_a = true}));
  Program gram_program(backend, gram);
  gram_program.bind(*store_);
  second_moments_.resize(columns * columns);
  for (int64_t first = 0; first < rows; first += block_) {
    load_block(first, rows);
    gram_program.run();
    add_scaled(second_moments_, 1 / static_cast<double>(rows), store_->read(moments));
  }
}

void SoftmaxRegression::load_block(int64_t first, int64_t end) {
  const int64_t count = std::min(block_, end - first);
  std::vector<float> targets(block_ * classes_);
  for (int64_t i = 0; i < count; ++i) targets[i * classes_ + data_.labels[first + i]] = 1;
  store_->write_bytes(features_, std::as_bytes(data_.features.rows(first, count)));
  store_->write_bytes(targets_, std::as_bytes(std::span(targets)));
}

double SoftmaxRegression::loss(std::span<const double> weights, Rows rows,
                               std::span<double> gradient) {
  const double share = 1 / static_cast<double>(rows.end - rows.first);
  store_->write(weights_, weights);
  std::ranges::fill(gradient, 0);
  double total = 0;
  for (int64_t first = rows.first; first < rows.end; first += block_) {
    load_block(first, rows.end);
    program_->run();
    total += store_->read_scalar(loss_) * share;
    add_scaled(gradient, share, store_->read(gradient_));
  }
  return total;
}

void SoftmaxRegression::fit(std::vector<double>& weights, Rows rows, double penalty) {
  const size_t columns = data_.features.columns;
  // Each class's Hessian is about the features' second moments times the mean of p(1 - p). Solving
  // with that undoes the correlations between features, which otherwise cost thousands of steps.
  std::vector<double> hessian(second_moments_.size());
  add_scaled(hessian, 0.5 / static_cast<double>(classes_), second_moments_);
  for (size_t i = 0; i < columns; ++i) hessian[i * columns + i] += penalty + 1e-6;
  const Cholesky factor(std::move(hessian), columns);

  const auto evaluate = [&](std::span<const double> w, std::span<double> gradient) {
    double value = loss(w, rows, gradient);
    for (size_t start = 0; start < w.size(); start += columns) {
      const auto penalised = w.subspan(start, columns - 1);
      value += penalty / 2 * dot(penalised, penalised);
      add_scaled(gradient.subspan(start, columns - 1), penalty, penalised);
    }
    return value;
  };
  const auto precondition = [&](std::span<double> v) {
    for (size_t start = 0; start < v.size(); start += columns)
      factor.solve(v.subspan(start, columns));
  };
  minimize({evaluate, precondition, 1e-5}, weights);
}

}  // namespace passl
