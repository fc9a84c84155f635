#pragma once

#include <variant>

#include "core/support/protobuf.h"
#include "weights/safetensors.h"

namespace passl {

/// An ONNX model of opset 13 in the making. Values go by their names.
class OnnxGraph {
 public:
  using Value = std::string;
  enum Type : uint8_t { f32 = 1, u8 = 2, i32 = 6, i64 = 7, f64 = 11 };
  struct Attribute {
    std::string name;
    std::variant<int64_t, float, std::vector<int64_t>> value;
  };
  /// A size, or the name of one that may vary.
  using Dimension = std::variant<int64_t, std::string>;

  Value input(const std::string& name, DType dtype, const std::vector<Dimension>& shape);
  void output(const std::string& name, const Value& value, const std::vector<Dimension>& shape);

  Value weight(const TensorToWrite& tensor);
  Value constant(const TensorType& type, const std::vector<double>& values);
  Value integers(const std::vector<double>& values);

  Value node(const std::string& operation, const std::vector<Value>& inputs,
             const std::vector<Attribute>& attributes = {}, Value output = "");
  Value cast(const Value& value, Type type);

  /// The file's content.
  std::string serialize(const Metadata& metadata) const;

 private:
  Proto graph_;  // a GraphProto, whose fields may come in any order
  int64_t values_ = 0;
};

}  // namespace passl
