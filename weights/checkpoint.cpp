#include "weights/checkpoint.h"

#include <charconv>
#include <cstring>
#include <utility>

#include "core/support/error.h"
#include "models/backbone.h"

namespace passl {
namespace {

constexpr int64_t kNewestVersion = 3;
constexpr const char* kStateContent = "passl.training_state";
constexpr const char* kBackboneContent = "passl.backbone";

/// Swaps the last two axes of [outer, rows, columns].
std::vector<std::byte> transposed(const std::vector<std::byte>& bytes, size_t rows, size_t columns,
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

Shape shape_in_file(const Shape& shape) {
  return shape.size() == 4 ? Shape{shape[0], shape[3], shape[1], shape[2]} : shape;
}

std::vector<std::byte> converted(std::vector<std::byte> bytes, DType from, DType to) {
  if (from == to) return bytes;
  return encode(decode(bytes, from), to);
}

TensorToWrite entry(const Store& store, const Variable& variable, std::string name, DType dtype) {
  return {std::move(name), {dtype, shape_in_file(variable.type.shape)}, [&store, &variable, dtype] {
            std::vector<std::byte> bytes(variable.type.bytes());
            store.read_bytes(variable, bytes);
            bytes = converted(std::move(bytes), variable.type.dtype, dtype);
            if (variable.type.shape.size() != 4) return bytes;
            const Extents sizes(variable.type);
            return transposed(bytes, sizes.pixels(), sizes.channels, size_of(dtype));
          }};
}

Metadata stamped(Metadata metadata, const char* content, int64_t step) {
  metadata["format"] = "pt";  // what Hugging Face's loaders call PyTorch's tensor layouts
  metadata["content"] = content;
  metadata["format_version"] = std::to_string(kNewestVersion);
  metadata["step"] = std::to_string(step);
  return metadata;
}

/// Empty for a variable outside the student's backbone.
std::string torchvision_name(const Variable& variable) {
  const std::string prefix = std::string(kBackboneScope) + ".";
  return variable.name.starts_with(prefix) ? variable.name.substr(prefix.size()) : "";
}

}  // namespace

void save_state(const std::filesystem::path& path, const Store& store, int64_t step,
                Metadata metadata) {
  std::vector<TensorToWrite> tensors;
  for (const Variable& variable : store.variables().all()) {
    if (is_state(variable.region)) {
      tensors.push_back(entry(store, variable, variable.name, variable.type.dtype));
    }
  }
  write_safetensors(path, std::move(tensors), stamped(std::move(metadata), kStateContent, step));
}

std::vector<TensorToWrite> backbone_tensors(const Store& store, int64_t step) {
  constexpr std::string_view kMean = "running_mean";
  const auto step_count = [step] { return encode({{static_cast<double>(step)}}, DType::i64); };
  std::vector<TensorToWrite> tensors;
  for (const Variable& variable : store.variables().all()) {
    const std::string name = torchvision_name(variable);
    if (name.empty()) continue;
    tensors.push_back(entry(store, variable, name, DType::f32));
    if (name.ends_with(kMean)) {
      const std::string layer = name.substr(0, name.size() - kMean.size());
      tensors.push_back({layer + "num_batches_tracked", {DType::i64, {}}, step_count});
    }
  }
  return tensors;
}

void save_backbone(const std::filesystem::path& path, const Store& store, int64_t step,
                   Metadata metadata) {
  write_safetensors(path, backbone_tensors(store, step),
                    stamped(std::move(metadata), kBackboneContent, step));
}

Checkpoint::Checkpoint(const std::filesystem::path& path) : file_(path) {
  const auto content = file_.metadata().find("content");
  if (content == file_.metadata().end() ||
      (content->second != kStateContent && content->second != kBackboneContent)) {
    reject(
        "{} is not a checkpoint of passl_train. Name a run's folder, its last.safetensors or its "
        "backbone.safetensors.",
        path.string());
  }
  if (counter("format_version") > kNewestVersion) {
    throw NewerFormat(fmt::format(
        "{} has format version {}, and this program reads up to {}. Use a newer release.",
        path.string(), metadata("format_version"), kNewestVersion));
  }
  metadata("checksum");  // it was verified if it is there, and it must be
  has_training_state_ = content->second == kStateContent;
  step_ = counter("step");
}

const std::string& Checkpoint::metadata(const std::string& key) const {
  const auto found = file_.metadata().find(key);
  if (found == file_.metadata().end()) file_.damaged(fmt::format("its metadata lacks '{}'", key));
  return found->second;
}

int64_t Checkpoint::counter(const std::string& key) const {
  const std::string& text = metadata(key);
  int64_t value = -1;
  std::from_chars(text.data(), text.data() + text.size(), value);
  if (value < 0) file_.damaged(fmt::format("its {} is '{}'", key, text));
  return value;
}

void Checkpoint::restore(Store& store) const {
  for (const Variable& variable : store.variables().all()) {
    if (!is_state(variable.region)) continue;
    const std::string name = has_training_state_ ? variable.name : torchvision_name(variable);
    const TensorType found = file_.type(name);
    const TensorType wanted{variable.type.dtype, shape_in_file(variable.type.shape)};
    if (!found.present()) file_.damaged("it lacks the tensor " + variable.name);
    if (found.shape != wanted.shape) {
      file_.damaged(fmt::format("{} is {}, not {}", name, to_string(found), to_string(wanted)));
    }
    std::vector<std::byte> bytes = converted(file_.read(name), found.dtype, wanted.dtype);
    if (wanted.shape.size() == 4) {
      const Extents sizes(variable.type);
      bytes = transposed(bytes, sizes.channels, sizes.pixels(), size_of(wanted.dtype));
    }
    store.write_bytes(variable, bytes);
  }
}

}  // namespace passl
