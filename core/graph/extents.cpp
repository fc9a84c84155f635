#include "core/graph/extents.h"

#include "core/support/error.h"

namespace passl {

Extents::Extents(const TensorType& type) {
  const Shape& shape = type.shape;
  require(shape.size() == 2 || shape.size() == 4,
          "a tensor of rank {} is neither images nor a matrix", shape.size());
  count = shape.front();
  height = shape.size() == 4 ? shape[1] : 1;
  width = shape.size() == 4 ? shape[2] : 1;
  channels = shape.back();
}

}  // namespace passl
