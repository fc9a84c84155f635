#include "eval/probes/softmax_regression.h"

#include <algorithm>
#include <utility>

#include "core/ops.h"
#include "eval/numerics/lbfgs.h"
#include "eval/numerics/linear_algebra.h"
#include "eval/numerics/products.h"

namespace passl {
namespace {

constexpr int64_t kMostRowsForMoments = 32768;

void average_into(const Variable& mean, Tensor value, Tensor share) {
  Graph& graph = *value.graph;
  graph.update(op::MovingAverage{}, {graph.constant(share.type(), {1}), value, share}, {mean});
}

/// Multiplies each of the vectors that lie end to end in `vectors` by `matrix`.
void multiply(Backend& backend, const Matrix& matrix, std::span<double> vectors) {
  for_each_product_row(backend, {matrix.columns, {vectors.begin(), vectors.end()}}, matrix,
                       [&](int64_t i, std::span<const float> product) {
                         std::ranges::copy(product, &vectors[i * matrix.columns]);
                       });
}

Matrix transposed(const Matrix& square) {
  Matrix result = square;
  for (int64_t i = 0; i < square.columns; ++i) {
    for (int64_t j = 0; j < square.columns; ++j) result.row(j)[i] = square.row(i)[j];
  }
  return result;
}

}  // namespace

SoftmaxRegression::SoftmaxRegression(Backend& backend, Examples data, int64_t classes,
                                     ProcessGroup& process_group)
    : backend_(backend),
      process_group_(process_group),
      data_(std::move(data)),
      classes_(classes),
      block_(std::min<int64_t>(data_.rows(), 2048)) {
  const int64_t columns = data_.columns;
  const auto declare = [&](const char* name, const Shape& shape) {
    return variables_.declare(name, {DType::f32, shape}, Region::exchange);
  };
  features_ = declare("features", {block_, columns});
  labels_ = declare("labels", {block_, 1});
  present_ = declare("present", {block_, 1});
  share_ = declare("share", {});
  weights_ = declare("weights", {classes, columns});
  loss_ = declare("loss", {});
  gradient_ = declare("gradient", {classes, columns});
  moments_ = declare("moments", {columns, columns});
  store_ = std::make_unique<Store>(backend, variables_);

  const Tensor features = graph_.read(features_);
  const Tensor present = graph_.read(present_);
  const Tensor logits = similarities(features, graph_.read(weights_));
  const Tensor targets = one_hot(logits, graph_.read(labels_));
  const Tensor log_odds = logits - row_log_sum_exp(logits);
  graph_.emit(loss_, sum(row_sums(log_odds * targets) * present) * -1.0);
  average_into(gradient_,
               matmul((exp(log_odds) - targets) * present, features, {.transpose_a = true}),
               graph_.read(share_));
  program_ = std::make_unique<Program>(backend, graph_);
  program_->bind(*store_);
  measure_second_moments();
}

// They only shape the steps, so a sample of the rows will do.
void SoftmaxRegression::measure_second_moments() {
  Graph graph;
  const Tensor features = graph.read(features_) * graph.read(present_);
  average_into(moments_, matmul(features, features, {.transpose_a = true}), graph.read(share_));
  Program program(backend_, graph);
  program.bind(*store_);
  std::vector<int64_t> sample(std::min(data_.rows(), kMostRowsForMoments));
  const int64_t count = std::ssize(sample);
  for (int64_t i = 0; i < count; ++i) sample[i] = i * data_.rows() / count;
  const int64_t blocks = run_on_blocks(data_.select(sample), {0, count}, [&] { program.run(); });
  second_moments_.resize(moments_.type.elements());
  add_scaled(second_moments_, static_cast<double>(blocks) / static_cast<double>(count),
             store_->read(moments_));
  sum_over(process_group_, std::span(second_moments_));
}

int64_t SoftmaxRegression::run_on_blocks(const Examples& data, Rows rows,
                                         const std::function<void()>& run) {
  int64_t blocks = 0;
  data.for_each_block(rows.first, rows.end, block_, [&](const Matrix& block, auto held) {
    std::vector<float> labels(block_);
    std::vector<float> present(block_);
    for (size_t i = 0; i < held.size(); ++i) {
      labels[i] = static_cast<float>(data.labels[held[i]]);
      present[i] = 1;
    }
    store_->write_bytes(features_, std::as_bytes(std::span(block.values)));
    store_->write_bytes(labels_, std::as_bytes(std::span(labels)));
    store_->write_bytes(present_, std::as_bytes(std::span(present)));
    store_->write_scalar(share_, 1 / static_cast<double>(++blocks));
    run();
  });
  return blocks;
}

double SoftmaxRegression::loss(std::span<const double> weights, Rows rows,
                               std::span<double> gradient) {
  const double share = 1 / static_cast<double>(rows.end - rows.first);
  store_->write(weights_, weights);
  store_->write_bytes(gradient_, std::vector<std::byte>(gradient_.type.bytes()));
  double total = 0;
  const int64_t blocks = run_on_blocks(data_, rows, [&] {
    program_->run();
    total += store_->read_scalar(loss_) * share;
  });
  std::ranges::fill(gradient, 0);
  add_scaled(gradient, share * static_cast<double>(blocks), store_->read(gradient_));
  sum_over(process_group_, gradient);
  sum_over(process_group_, std::span(&total, 1));
  return total;
}

void SoftmaxRegression::fit(std::vector<double>& weights, Rows rows, double penalty) {
  const size_t columns = data_.columns;
  // Each class's Hessian is about the features' second moments times the mean of p(1 - p). Solving
  // with that undoes the correlations between features, which otherwise cost thousands of steps.
  std::vector<double> hessian(second_moments_.size());
  add_scaled(hessian, 0.5 / static_cast<double>(classes_), second_moments_);
  for (size_t i = 0; i < columns; ++i) hessian[i * columns + i] += penalty + 1e-6;
  const std::vector<double> inverse = Cholesky(std::move(hessian), columns).inverse_factor();
  const Matrix whitening{data_.columns, {inverse.begin(), inverse.end()}};
  const Matrix back = transposed(whitening);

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
    if (process_group_
            .is_rank_zero()) {  // alone, since another kind of device might round differently
      multiply(backend_, whitening, v);
      multiply(backend_, back, v);
    } else {
      std::ranges::fill(v, 0);
    }
    sum_over(process_group_, v);
  };
  // With so many weights, the last digits cost hours and lie far within the sampling error.
  const bool is_huge =
      static_cast<double>(data_.rows()) * static_cast<double>(weights.size()) > 1e11;
  minimize({evaluate, precondition, is_huge ? 1e-3 : 1e-5}, weights);
}

}  // namespace passl
