#include "models/step.h"

#include <numeric>

#include "core/runtime/batch_source.h"
#include "core/support/error.h"

namespace passl {

Step::Step(Trace& trace, Backbone backbone, Groups groups, int64_t held_images, LocalViews local)
    : trace_(trace),
      backbone_(std::move(backbone)),
      groups_(groups),
      held_images_(held_images > 0 ? held_images : groups.images),
      local_(local) {
  trace.draw = [this](const Shape& each, Draw choose) {
    return draw("layers." + std::to_string(inputs_.draws.size()), each, std::move(choose));
  };
}

Tensor Step::read_by_image(const Variable& held) {
  Variable whole = held;
  whole.type.shape.front() = groups_.images;
  return inputs_.by_image.emplace_back(trace_.graph.read(whole));
}

Tensor Step::view(size_t index) {
  while (inputs_.views.size() <= index) {
    TensorType type = backbone_.input_type(held_images_, trace_.master);
    if (inputs_.views.size() >= kFullViews && local_.count > 0)
      type.shape = {held_images_, local_.height, local_.width, type.columns()};
    // In a pipeline, only the stage with the first block holds the pixels.
    inputs_.views.push_back(&trace_.variables.declare_if(
        trace_.holds(0), "view." + std::to_string(inputs_.views.size()), type, Region::exchange));
  }
  return read_by_image(*inputs_.views[index]);
}

Tensor Step::crop_boxes(size_t index) {
  view(index);  // the loader makes a box only with its view
  inputs_.boxes[index] = &trace_.variables.declare(
      "boxes." + std::to_string(index), {trace_.master, {held_images_, 4}}, Region::exchange);
  return read_by_image(*inputs_.boxes[index]);
}

Tensor Step::image_numbers() {
  std::vector<double> numbers(groups_.images);
  std::iota(numbers.begin(), numbers.end(), 0);
  return inputs_.by_image.emplace_back(
      trace_.graph.constant({trace_.master, {groups_.images, 1}}, std::move(numbers)));
}

Tensor Step::labels() {
  inputs_.labels =
      &trace_.variables.declare("labels", {trace_.master, {held_images_, 1}}, Region::exchange);
  return read_by_image(*inputs_.labels);
}

Tensor Step::draw(const std::string& name, const Shape& each, Draw draw) {
  TensorType type{trace_.master, each};
  type.shape.insert(type.shape.begin(), held_images_);
  const Variable& variable = trace_.variables.declare(
      "drawn." + std::to_string(inputs_.draws.size()), type, Region::exchange);
  inputs_.draws.push_back({.variable = &variable, .name = name, .draw = std::move(draw)});
  return read_by_image(variable);
}

Tensor Step::scheduled(Schedule schedule) {
  const Variable& variable =
      trace_.variables.declare("scheduled." + std::to_string(inputs_.schedules.size()),
                               {trace_.master, {}}, Region::exchange);
  inputs_.schedules.push_back({&variable, std::move(schedule)});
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
  for (const Variable* held : trace_.variables.in(Region::parameters)) {
    if (held->offset == home.offset) requests_.unit_rows.push_back(held);
  }
}

Queue Step::queue(const std::string& name, int64_t size, int64_t dim) {
  const Variable& storage = trace_.declare(name, {trace_.master, {size, dim}}, Region::queues,
                                           VariableKind::other, {Init::unit_rows});
  const Variable& position =
      trace_.declare(name + ".position", {DType::i64, {}}, Region::queues, VariableKind::other);
  return {.rows = trace_.graph.read(storage), .storage = &storage, .position = &position};
}

}  // namespace passl
