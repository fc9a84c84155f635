#include "jobs/inference/classifier.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/support/files.h"
#include "core/support/unicode.h"
#include "jobs/output/console.h"
#include "jobs/output/json.h"
#include "jobs/training/setup/run_folder.h"

namespace passl {
namespace {

constexpr const char* kClassesKey = "classes";
constexpr const char* kCalibratedKey = "calibrated";

/// A training state has a name on each line, and a file with a backbone has a JSON list. Classes
/// without a name get their number.
std::vector<std::string> class_names_in(const Checkpoint& checkpoint, size_t count) {
  std::vector<std::string> names;
  const std::string text = checkpoint.has(kClassesKey) ? checkpoint.metadata(kClassesKey) : "";
  if (checkpoint.has_training_state()) {
    std::istringstream lines(text);
    for (std::string name; std::getline(lines, name);) names.push_back(name);
  } else {
    for (const Setting& name : parse_json(text).children) names.push_back(name.value);
  }
  if (names.size() > count) {
    reject("{} names {} classes, but its classifier has {}. A name may hold a line break.",
           checkpoint.path().string(), names.size(), count);
  }
  while (names.size() < count) names.push_back(std::to_string(names.size()));
  return names;
}

std::optional<Classifier> calibrated_beside(const Checkpoint& state, int64_t features) {
  const std::filesystem::path path =
      RunFolder(std::filesystem::canonical(state.path()).parent_path()).classifier();
  if (!is_there(path)) return std::nullopt;
  try {
    const Checkpoint file(path);
    if (file.has(kClassifierSourceKey) &&
        file.metadata(kClassifierSourceKey) == state.metadata("checksum"))
      return classifier_in(file, features);
  } catch (const InputError& error) {
    console::warn(error.what());
  }
  return std::nullopt;
}

}  // namespace

std::vector<TensorToWrite> Classifier::tensors(const std::string& layer) const {
  const auto tensor = [&](const char* leaf, const Shape& shape, const std::vector<float>& values) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
    return TensorToWrite{layer + leaf, {DType::f32, shape}, [bytes] {
                           return std::vector(bytes.begin(), bytes.end());
                         }};
  };
  return {tensor(".weight", {head.classes(), head.weights.columns}, head.weights.values),
          tensor(".bias", {head.classes()}, head.biases)};
}

void Classifier::describe_in(Metadata& metadata) const {
  Json names = Json::array();
  for (const std::string& name : class_names) names.push_back(as_valid_text(name));
  metadata[kClassesKey] = json_line(names);
  metadata[kCalibratedKey] = is_calibrated ? "true" : "false";
}

std::optional<Classifier> classifier_in(const Checkpoint& checkpoint, int64_t features) {
  const bool is_state = checkpoint.has_training_state();
  if (is_state ? !checkpoint.has_tensor("classifier.weight") : !checkpoint.has(kClassifierKey))
    return std::nullopt;
  const std::string layer = is_state ? "classifier" : checkpoint.metadata(kClassifierKey);
  const auto floats = [&](const char* leaf) {
    const std::vector<double> values = checkpoint.values(layer + leaf);
    if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); }))
      reject("the classifier in {} is not finite, so its run had diverged.",
             checkpoint.path().string());
    return std::vector<float>(values.begin(), values.end());
  };
  const LinearHead head{{features, floats(".weight")}, floats(".bias")};
  if (head.classes() < 2 || std::ssize(head.weights.values) != head.classes() * features)
    reject("the classifier in {} does not fit its backbone.", checkpoint.path().string());
  return Classifier{class_names_in(checkpoint, head.classes()), head,
                    !is_state && checkpoint.metadata(kCalibratedKey) == "true"};
}

std::optional<Classifier> classifier_of(const SavedBackbone& model) {
  const Checkpoint* checkpoint = model.checkpoint();
  if (checkpoint == nullptr || model.request().untrained) return std::nullopt;
  const int64_t features = model.card().backbone.feature_count();
  std::optional<Classifier> own = classifier_in(*checkpoint, features);
  if (!own || own->is_calibrated) return own;
  if (std::optional<Classifier> calibrated = calibrated_beside(*checkpoint, features))
    return calibrated;
  console::warn(
      fmt::format("the confidences of {} are not calibrated. That happens at the end of a run that "
                  "has data.val or a data.holdout",
                  model.name()));
  return own;
}

Classifier required_classifier(const SavedBackbone& model) {
  if (std::optional<Classifier> found = classifier_of(model)) return std::move(*found);
  reject(
      "{} is only a backbone, without a classifier. Name the folder of a supervised run, or fit "
      "one with passl_probe --checkpoint MODEL --train LABELLED --save classifier.safetensors.",
      model.name());
}

}  // namespace passl
