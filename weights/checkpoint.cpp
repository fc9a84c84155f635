#include "weights/checkpoint.h"

#include <charconv>
#include <utility>

#include "core/support/error.h"
#include "weights/stored_form.h"

namespace passl {
namespace {

constexpr int64_t kNewestVersion = 3;
constexpr const char* kStateContent = "passl.training_state";
constexpr const char* kBackboneContent = "passl.backbone";

std::vector<std::byte> converted(std::vector<std::byte> bytes, DType from, DType to) {
  if (from == to) return bytes;
  return encode(decode(bytes, from), to);
}

/// Describes a variable as a tensor to write. Its bytes are read from the store only when needed.
TensorToWrite stored_tensor(const Store& store, const Variable& variable, std::string name,
                            DType dtype) {
  const auto read = [&store, &variable, dtype] {
    std::vector<std::byte> bytes(variable.type.bytes());
    store.read_bytes(variable, bytes);
    return to_stored_layout(variable, converted(std::move(bytes), variable.type.dtype, dtype),
                            dtype);
  };
  return {.name = std::move(name), .type = {dtype, stored_shape(variable)}, .bytes = read};
}

Metadata stamped(Metadata metadata, const char* content, int64_t step) {
  metadata["format"] = "pt";  // what Hugging Face's loaders call PyTorch's tensor layouts
  metadata["content"] = content;
  metadata["format_version"] = std::to_string(kNewestVersion);
  metadata["step"] = std::to_string(step);
  return metadata;
}

}  // namespace

void save_state(const std::filesystem::path& path, const Store& store, int64_t step,
                Metadata metadata) {
  std::vector<TensorToWrite> tensors;
  for (const Variable& variable : store.variables().all()) {
    if (is_state(variable.region)) {
      tensors.push_back(stored_tensor(store, variable, variable.name, variable.type.dtype));
    }
  }
  write_safetensors(path, std::move(tensors), stamped(std::move(metadata), kStateContent, step));
}

std::vector<TensorToWrite> backbone_tensors(const Store& store, int64_t step) {
  constexpr std::string_view kMean = "running_mean";
  const auto step_count = [step] { return encode({{static_cast<double>(step)}}, DType::i64); };
  std::vector<TensorToWrite> tensors;
  for (const Variable& variable : store.variables().all()) {
    const std::string name = name_in_backbone(variable);
    if (name.empty()) continue;
    tensors.push_back(stored_tensor(store, variable, name, DType::f32));
    // PyTorch's batch-norm also has a counter, without which a strict load fails.
    if (variable.kind == VariableKind::statistic && name.ends_with(kMean)) {
      const std::string layer = name.substr(0, name.size() - kMean.size());
      tensors.push_back({layer + "num_batches_tracked", {DType::i64, {}}, step_count});
    }
  }
  return tensors;
}

void save_backbone(const std::filesystem::path& path, const Store& store, int64_t step,
                   Metadata metadata, const std::vector<TensorToWrite>& classifier) {
  std::vector<TensorToWrite> tensors = backbone_tensors(store, step);
  tensors.insert(tensors.end(), classifier.begin(), classifier.end());
  write_safetensors(path, std::move(tensors), stamped(std::move(metadata), kBackboneContent, step));
}

Checkpoint::Checkpoint(const std::filesystem::path& path) : Checkpoint(SafetensorsFile(path)) {}

Checkpoint::Checkpoint(SafetensorsFile file) : file_(std::move(file)) {
  const auto content = file_.metadata().find("content");
  if (content == file_.metadata().end() ||
      (content->second != kStateContent && content->second != kBackboneContent)) {
    reject(
        "{} is not a checkpoint of passl_train. Name a run's folder, its last.safetensors or its "
        "backbone.safetensors.",
        path().string());
  }
  if (counter("format_version") > kNewestVersion) {
    throw NewerFormat(fmt::format(
        "{} has format version {}, and this program reads up to {}. Use a newer release.",
        path().string(), metadata("format_version"), kNewestVersion));
  }
  metadata("checksum");  // refuses a file without one; SafetensorsFile has verified any other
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

std::vector<double> Checkpoint::values(const std::string& name) const {
  if (!has_tensor(name)) file_.damaged("it lacks the tensor " + name);
  return decode(file_.read(name), file_.type(name).dtype);
}

void Checkpoint::restore(Store& store) const {
  for (const Variable& variable : store.variables().all()) {
    if (!is_state(variable.region)) continue;
    const std::string name = has_training_state_ ? variable.name : name_in_backbone(variable);
    const TensorType found = file_.type(name);
    const TensorType wanted{variable.type.dtype, stored_shape(variable)};
    if (!found.present()) file_.damaged("it lacks the tensor " + variable.name);
    if (found.shape != wanted.shape) {
      file_.damaged(fmt::format("{} is {}, not {}", name, to_string(found), to_string(wanted)));
    }
    store.write_bytes(variable, from_stored_layout(variable, converted(file_.read(name),
                                                                       found.dtype, wanted.dtype)));
  }
}

}  // namespace passl
