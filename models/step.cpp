#include "models/step.h"

namespace passl {

Tensor Step::view(size_t index) {
  while (views_.size() <= index) {
    views_.push_back(&trace_.variables.declare("view." + std::to_string(views_.size()),
                                               backbone_.input_type(groups_.images),
                                               Region::exchange));
  }
  return trace_.graph.read(*views_[index]);
}

Queue Step::queue(const std::string& name, int64_t size, int64_t dim) {
  Variables& variables = trace_.variables;
  const Variable& storage =
      variables.declare(name, {trace_.master, {size, dim}}, Region::queues, {Init::unit_rows});
  const Variable& position =
      variables.declare(name + ".position", {DType::i64, {}}, Region::queues);
  return {trace_.graph.read(storage), &storage, &position};
}

}  // namespace passl
