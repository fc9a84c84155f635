#include "models/step.h"

#include <numeric>

#include "core/runtime/batch_source.h"
#include "core/support/error.h"

namespace passl {

Tensor Step::read_by_image(const Variable& held) {
  Variable whole = held;
  whole.type.shape.front() = groups_.images;
  return by_image_.emplace_back(trace_.graph.read(whole));
}

Tensor Step::view(size_t index) {
  while (views_.size() <= index) {
    TensorType type = backbone_.input_type(held_, trace_.master);
    if (views_.size() >= kFullViews && local_.count > 0)
      type.shape = {held_, local_.height, local_.width, type.columns()};
    views_.push_back(&trace_.variables.declare_if(
        trace_.holds(0), "view." + std::to_string(views_.size()), type, Region::exchange));
  }
  return read_by_image(*views_[index]);
}

Tensor Step::crop_boxes(size_t index) {
  view(index);
  boxes_[index] = &trace_.variables.declare("boxes." + std::to_string(index),
                                            {trace_.master, {held_, 4}}, Region::exchange);
  return read_by_image(*boxes_[index]);
}

Tensor Step::image_numbers() {
  std::vector<double> numbers(groups_.images);
  std::iota(numbers.begin(), numbers.end(), 0);
  return by_image_.emplace_back(
      trace_.graph.constant({trace_.master, {groups_.images, 1}}, std::move(numbers)));
}

Tensor Step::labels() {
  labels_ = &trace_.variables.declare("labels", {trace_.master, {held_, 1}}, Region::exchange);
  return read_by_image(*labels_);
}

Tensor Step::scheduled(Schedule schedule) {
  const Variable& variable = trace_.variables.declare(
      "scheduled." + std::to_string(schedules_.size()), {trace_.master, {}}, Region::exchange);
  schedules_.push_back({&variable, std::move(schedule)});
  return trace_.graph.read(variable);
}

Tensor Step::from_step(int64_t first) {
  return scheduled([first](int64_t step) { return step >= first ? 1 : 0; });
}

Tensor Step::frozen_until(int64_t first, Tensor weights) {
  if (first == 0) return weights;
  const Tensor learns = from_step(first);
  const Tensor constant = stop_gradient(weights);
  return constant + (weights - constant) * learns;
}

void Step::keep_unit_rows(Tensor parameter) {
  const Home home = trace_.graph.values().at(parameter.id).home.value_or(Home{Region::exchange, 0});
  require(home.region == Region::parameters,
          "only a student's parameter can be kept at unit length");
  if (home.offset < kOnOtherRank)
    unit_rows_.push_back({"", parameter.type(), home.region, home.offset, {}});
}

Queue Step::queue(const std::string& name, int64_t size, int64_t dim) {
  const Variable& storage =
      trace_.declare(name, {trace_.master, {size, dim}}, Region::queues, {Init::unit_rows});
  const Variable& position = trace_.declare(name + ".position", {DType::i64, {}}, Region::queues);
  return {trace_.graph.read(storage), &storage, &position};
}

}  // namespace passl
