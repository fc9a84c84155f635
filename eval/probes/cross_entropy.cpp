#include "eval/probes/cross_entropy.h"

#include <algorithm>
#include <utility>

#include "core/operations/matrices.h"
#include "core/operations/updates.h"
#include "core/ops.h"

namespace passl {
namespace {

constexpr int64_t kMostRowsInBlock = 2048;
/// The second moments only precondition the solver's steps, so a sample of the rows is enough.
constexpr int64_t kMostRowsForMoments = 32768;

/// Moves `mean` towards `value` by the fraction `share`.
void average_into(const Variable& mean, Tensor value, Tensor share) {
  Graph& graph = *value.graph;
  graph.update(op::MovingAverage{}, {graph.constant(share.type(), {1}), value, share}, {mean});
}

}  // namespace

CrossEntropy::CrossEntropy(Backend& backend, Examples data, int64_t classes,
                           ProcessGroup& process_group)
    : backend_(backend),
      process_group_(process_group),
      data_(std::move(data)),
      block_(std::min<int64_t>(data_.rows(), kMostRowsInBlock)) {
  const int64_t columns = data_.columns;
  const auto declare = [&](const char* name, const Shape& shape) {
    return variables_.declare(name, {DType::f32, shape}, Region::exchange);
  };
  buffers_.features = declare("features", {block_, columns});
  buffers_.labels = declare("labels", {block_, 1});
  buffers_.present = declare("present", {block_, 1});
  buffers_.share = declare("share", {});
  buffers_.weights = declare("weights", {classes, columns});
  buffers_.loss = declare("loss", {});
  buffers_.gradient = declare("gradient", {classes, columns});
  buffers_.moments = declare("moments", {columns, columns});
  store_ = std::make_unique<Store>(backend, variables_);

  const Tensor features = graph_.read(buffers_.features);
  const Tensor present = graph_.read(buffers_.present);
  const Tensor logits = similarities(features, graph_.read(buffers_.weights));
  const Tensor targets = one_hot(logits, graph_.read(buffers_.labels));
  const Tensor log_probabilities = logits - row_log_sum_exp(logits);
  graph_.emit(buffers_.loss, sum(row_sums(log_probabilities * targets) * present) * -1.0);
  average_into(
      buffers_.gradient,
      matmul((exp(log_probabilities) - targets) * present, features, {.transpose_a = true}),
      graph_.read(buffers_.share));
  program_ = std::make_unique<Program>(backend, graph_);
  program_->bind(*store_);
}

std::vector<double> CrossEntropy::mean_over(RowRange rows, const Variable& sums,
                                            const std::function<void()>& run) {
  std::vector<int64_t> chosen(rows.count());
  for (int64_t i = 0; i < rows.count(); ++i) chosen[i] = rows.first + i * rows.stride;
  const Examples data = data_.select(std::move(chosen));
  store_->write_bytes(sums, std::vector<std::byte>(sums.type.bytes()));
  int64_t blocks = 0;
  data.for_each_block(0, data.rows(), block_, [&](const Matrix& block, auto block_rows) {
    std::vector<float> labels(block_);
    std::vector<float> present(block_);
    for (size_t i = 0; i < block_rows.size(); ++i) {
      labels[i] = static_cast<float>(data.labels[block_rows[i]]);
      present[i] = 1;
    }
    store_->write_bytes(buffers_.features, std::as_bytes(std::span(block.values)));
    store_->write_bytes(buffers_.labels, std::as_bytes(std::span(labels)));
    store_->write_bytes(buffers_.present, std::as_bytes(std::span(present)));
    store_->write_scalar(buffers_.share, 1 / static_cast<double>(++blocks));
    run();
  });
  std::vector<double> means = store_->read(sums);
  for (double& mean : means) mean *= static_cast<double>(blocks) / static_cast<double>(data.rows());
  sum_over(process_group_, std::span(means));
  return means;
}

double CrossEntropy::evaluate(std::span<const double> weights, RowRange rows,
                              std::span<double> gradient) {
  const auto count = static_cast<double>(rows.count());
  work_ += count;
  store_->write(buffers_.weights, weights);
  double loss = 0;
  const std::vector<double> means = mean_over(rows, buffers_.gradient, [&] {
    program_->run();
    loss += store_->read_scalar(buffers_.loss) / count;
  });
  std::copy_n(means.begin(), gradient.size(), gradient.begin());
  sum_over(process_group_, std::span(&loss, 1));
  return loss;
}

std::vector<double> CrossEntropy::curvature(std::span<const double> weights, RowRange rows) {
  Graph graph;
  const Tensor features = graph.read(buffers_.features);
  const Tensor p = softmax(similarities(features, graph.read(buffers_.weights)));
  average_into(
      buffers_.gradient,
      matmul(p * affine(p, -1, 1) * graph.read(buffers_.present), features, {.transpose_a = true}),
      graph.read(buffers_.share));
  Program program(backend_, graph);
  program.bind(*store_);
  work_ += static_cast<double>(rows.count());
  store_->write(buffers_.weights, weights);
  return mean_over(rows, buffers_.gradient, [&] { program.run(); });
}

std::vector<double> CrossEntropy::second_moments() {
  Graph graph;
  const Tensor features = graph.read(buffers_.features) * graph.read(buffers_.present);
  average_into(buffers_.moments, matmul(features, features, {.transpose_a = true}),
               graph.read(buffers_.share));
  Program program(backend_, graph);
  program.bind(*store_);
  const RowRange sample = RowRange{0, data_.rows()}.thinned(kMostRowsForMoments);
  work_ += static_cast<double>(sample.count() * data_.columns) /
           static_cast<double>(2 * buffers_.weights.type.rows());
  return mean_over(sample, buffers_.moments, [&] { program.run(); });
}

}  // namespace passl
