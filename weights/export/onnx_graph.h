// Builds an ONNX model and serialises it, with no need for the ONNX or protobuf libraries.
#pragma once

#include <algorithm>
#include <variant>

#include "core/support/protobuf.h"
#include "weights/safetensors.h"

namespace passl {

/// Refuses a model of this many bytes if no ONNX file can hold it.
void check_onnx_size(size_t bytes);

/// An ONNX model that is being built. As in the format itself, a value is its name.
class OnnxGraph {
 public:
  using Value = std::string;
  /// ONNX's numbers for element types.
  enum Type : uint8_t { f32 = 1, u8 = 2, i32 = 6, i64 = 7, f64 = 11 };
  struct Attribute {
    std::string name;
    std::variant<int64_t, float, std::vector<int64_t>> value;
  };
  /// A dimension is a fixed size, or the name of a size that may vary.
  using Dimension = std::variant<int64_t, std::string>;

  Value input(const std::string& name, DType dtype, const std::vector<Dimension>& shape);
  void output(const std::string& name, const Value& value, const std::vector<Dimension>& shape);

  Value weight(const TensorToWrite& tensor);
  Value constant(const TensorType& type, const std::vector<double>& values);
  /// Adds a constant vector of int64, as operations take for their axes.
  Value integers(const std::vector<double>& values);
  /// Does the same for numbers that are integers already, such as those of a shape.
  Value lengths(const Shape& values);

  /// Appends an operation with one output, which gets a new name unless `output` gives one.
  Value node(const std::string& operation, const std::vector<Value>& inputs,
             const std::vector<Attribute>& attributes = {}, Value output = "");
  Value cast(const Value& value, Type type);
  Value reshape(const Value& value, const Shape& shape);
  Value transpose(const Value& value, const Shape& order);
  /// Takes `count` items along an axis, from number `first` on.
  Value slice(const Value& value, int64_t axis, int64_t first, int64_t count);

  /// Raises the model's opset to at least this version.
  void require_opset(int64_t version) { opset_ = std::max(opset_, version); }

  /// Returns the content of the .onnx file.
  std::string serialize(const Metadata& metadata) const;

 private:
  Proto graph_;         // a GraphProto, whose fields may come in any order
  int64_t values_ = 0;  // counts the generated names, to keep them unique
  int64_t opset_ = 13;
};

}  // namespace passl
