// The field numbers are those of onnx.proto.

#include "weights/export/onnx_graph.h"

#include "core/support/error.h"

namespace passl {
namespace {

/// Returns the version of the file format that was released with an opset from 13 to 18.
int64_t ir_version_for(int64_t opset) { return opset < 15 ? 7 : 8; }

namespace model {
enum : uint8_t { ir_version = 1, producer_name = 2, graph = 7, opset_import = 8, metadata = 14 };
}
namespace graph {
enum : uint8_t { node = 1, name = 2, initializer = 5, input = 11, output = 12 };
}
namespace node_proto {
enum : uint8_t { input = 1, output = 2, op_type = 4, attribute = 5 };
}
namespace tensor_proto {
enum : uint8_t { dims = 1, data_type = 2, name = 8, raw_data = 9 };
}
namespace attribute {
enum : uint8_t { name = 1, real = 2, integer = 3, integers = 8, type = 20 };
enum Type : uint8_t { is_real = 1, is_integer = 2, is_integers = 7 };
}  // namespace attribute

int64_t number_of(DType dtype) {
  switch (dtype) {
    case DType::u8: return OnnxGraph::u8;
    case DType::i64: return OnnxGraph::i64;
    case DType::f32: return OnnxGraph::f32;
    case DType::f64: return OnnxGraph::f64;
    default: fail("{} is not exported", name_of(dtype));
  }
}

Proto value_info(const std::string& name, DType dtype,
                 const std::vector<OnnxGraph::Dimension>& shape) {
  Proto dimensions;
  for (const OnnxGraph::Dimension& size : shape) {
    const auto* fixed = std::get_if<int64_t>(&size);
    dimensions.message(1, fixed != nullptr ? Proto().integer(1, *fixed)
                                           : Proto().text(2, std::get<std::string>(size)));
  }
  const Proto tensor = Proto().integer(1, number_of(dtype)).message(2, dimensions);
  return Proto().text(1, name).message(2, Proto().message(1, tensor));
}

Proto attribute_of(const OnnxGraph::Attribute& given) {
  Proto out;
  out.text(attribute::name, given.name);
  if (const auto* integer = std::get_if<int64_t>(&given.value))
    return out.integer(attribute::type, attribute::is_integer)
        .integer(attribute::integer, *integer);
  if (const auto* real = std::get_if<float>(&given.value))
    return out.integer(attribute::type, attribute::is_real).real(attribute::real, *real);
  out.integer(attribute::type, attribute::is_integers);
  for (const int64_t item : std::get<std::vector<int64_t>>(given.value))
    out.integer(attribute::integers, item);
  return out;
}

}  // namespace

void check_onnx_size(size_t bytes) {
  constexpr size_t kLargestModel = 2'000'000'000;  // protobuf reads no message of 2 GiB
  if (bytes <= kLargestModel) return;
  reject(
      "the backbone takes {:.2f} GB in fp32, which is over the 2 GB that an ONNX file can hold. "
      "Use --format safetensors.",
      static_cast<double>(bytes) / 1e9);
}

OnnxGraph::Value OnnxGraph::input(const std::string& name, DType dtype,
                                  const std::vector<Dimension>& shape) {
  graph_.message(graph::input, value_info(name, dtype, shape));
  return name;
}

void OnnxGraph::output(const std::string& name, const Value& value,
                       const std::vector<Dimension>& shape) {
  node("Identity", {value}, {}, name);
  graph_.message(graph::output, value_info(name, DType::f32, shape));
}

OnnxGraph::Value OnnxGraph::weight(const TensorToWrite& tensor) {
  Proto proto;
  for (const int64_t size : tensor.type.shape) proto.integer(tensor_proto::dims, size);
  const std::vector<std::byte> bytes = tensor.bytes();
  proto.integer(tensor_proto::data_type, number_of(tensor.type.dtype))
      .text(tensor_proto::name, tensor.name)
      .text(tensor_proto::raw_data, {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  graph_.message(graph::initializer, proto);
  return tensor.name;
}

OnnxGraph::Value OnnxGraph::constant(const TensorType& type, const std::vector<double>& values) {
  return weight(
      {fmt::format("constant_{}", ++values_), type, [&] { return encode(values, type.dtype); }});
}

OnnxGraph::Value OnnxGraph::integers(const std::vector<double>& values) {
  return constant({DType::i64, {std::ssize(values)}}, values);
}

OnnxGraph::Value OnnxGraph::lengths(const Shape& values) {
  return integers({values.begin(), values.end()});
}

OnnxGraph::Value OnnxGraph::node(const std::string& operation, const std::vector<Value>& inputs,
                                 const std::vector<Attribute>& attributes, Value output) {
  if (output.empty()) output = fmt::format("{}_{}", operation, ++values_);
  Proto proto;
  for (const Value& input : inputs) proto.text(node_proto::input, input);
  proto.text(node_proto::output, output).text(node_proto::op_type, operation);
  for (const Attribute& each : attributes) proto.message(node_proto::attribute, attribute_of(each));
  graph_.message(graph::node, proto);
  return output;
}

OnnxGraph::Value OnnxGraph::cast(const Value& value, Type type) {
  return node("Cast", {value}, {{"to", int64_t{type}}});
}

OnnxGraph::Value OnnxGraph::reshape(const Value& value, const Shape& shape) {
  return node("Reshape", {value, lengths(shape)});
}

OnnxGraph::Value OnnxGraph::transpose(const Value& value, const Shape& order) {
  return node("Transpose", {value}, {{"perm", order}});
}

OnnxGraph::Value OnnxGraph::slice(const Value& value, int64_t axis, int64_t first, int64_t count) {
  return node("Slice", {value, lengths({first}), lengths({first + count}), lengths({axis})});
}

std::string OnnxGraph::serialize(const Metadata& metadata) const {
  check_onnx_size(graph_.bytes().size());
  Proto file;
  file.integer(model::ir_version, ir_version_for(opset_))
      .text(model::producer_name, "passl")
      .message(model::opset_import, Proto().integer(2, opset_));
  for (const auto& [key, value] : metadata)
    file.message(model::metadata, Proto().text(1, key).text(2, value));
  return file.text(model::graph, Proto().text(graph::name, "backbone").bytes() + graph_.bytes())
      .bytes();
}

}  // namespace passl
