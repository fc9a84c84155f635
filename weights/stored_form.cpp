#include "weights/stored_form.h"

#include <cstring>
#include <utility>

#include "core/graph/extents.h"
#include "core/support/error.h"
#include "models/backbone.h"

namespace passl {
namespace {

bool is_convolution_weight(const Variable& variable) {
  // A copy of a weight that had lost its kind would be saved in the wrong order, with no error.
  require(variable.kind != VariableKind::other || variable.type.shape.size() <= 2,
          "{} has no kind, so its layout in files is unknown", variable.name);
  return variable.kind == VariableKind::conv_weight;
}

/// Swaps the last two axes of [outer, rows, columns], whose elements have `element` bytes each.
std::vector<std::byte> transposed(std::vector<std::byte> bytes, size_t rows, size_t columns,
                                  size_t element) {
  if (rows == 1 || columns == 1) return bytes;
  std::vector<std::byte> result(bytes.size());
  for (size_t start = 0; start < bytes.size(); start += rows * columns * element) {
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column) {
        std::memcpy(&result[start + (column * rows + row) * element],
                    &bytes[start + (row * columns + column) * element], element);
      }
    }
  }
  return result;
}

}  // namespace

std::string name_in_backbone(const Variable& variable) {
  const std::string prefix = std::string(kBackboneScope) + ".";
  return variable.name.starts_with(prefix) ? variable.name.substr(prefix.size()) : "";
}

Shape stored_shape(const Variable& variable) {
  const Shape& shape = variable.type.shape;
  return is_convolution_weight(variable) ? Shape{shape.at(0), shape.at(3), shape.at(1), shape.at(2)}
                                         : shape;
}

std::vector<std::byte> to_stored_layout(const Variable& variable, std::vector<std::byte> bytes,
                                        DType dtype) {
  if (!is_convolution_weight(variable)) return bytes;
  const Extents sizes(variable.type);
  return transposed(std::move(bytes), sizes.pixels(), sizes.channels, size_of(dtype));
}

std::vector<std::byte> from_stored_layout(const Variable& variable, std::vector<std::byte> bytes) {
  if (!is_convolution_weight(variable)) return bytes;
  const Extents sizes(variable.type);
  return transposed(std::move(bytes), sizes.channels, sizes.pixels(), size_of(variable.type.dtype));
}

}  // namespace passl
