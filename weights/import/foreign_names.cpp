#include "weights/import/foreign_names.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/support/error.h"
#include "core/support/text.h"

namespace passl {
namespace {

/// Paddle has other names for running statistics.
const WeightFile::Entry* find_either(const WeightFile& file, std::string name) {
  if (const WeightFile::Entry* entry = file.find(name)) return entry;
  const size_t leaf = name.rfind('.') + 1;
  if (name.ends_with(".running_mean"))
    return file.find(name.replace(leaf, std::string::npos, "_mean"));
  if (name.ends_with(".running_var"))
    return file.find(name.replace(leaf, std::string::npos, "_variance"));
  return nullptr;
}

bool has_any(const std::string& name, std::initializer_list<const char*> signs) {
  return std::ranges::any_of(signs, [lower = lowercase(name)](const char* sign) {
    return lower.find(sign) != std::string::npos;
  });
}

/// VISSL keeps MoCo's teacher in its loss.
bool is_a_teachers(const std::string& prefix) {
  return has_any(prefix, {"_k.", "_m.", "key", "momentum", "target", "teacher", "towers.1.", "ema.",
                          "_ema", "moco_encoder", "loss."});
}

struct HeadPlace {
  std::string_view head;
  std::string_view prefix;
};

/// PASSL's, and torchvision's classifier.
constexpr auto kHeadPlaces = std::to_array<HeadPlace>({
    {"projector", "encoder_q.1.mlp."},
    {"projector", "encoder_q.1.fc."},
    {"projector", "encoder.1."},
    {"projector", "encoder.fc."},
    {"projector", "towers.0.1."},
    {"projector", "neck."},
    {"projector", "online_network.projection."},
    {"grid", "encoder_q.1.mlp2."},
    {"instance", "neck_instance."},
    {"predictor", "predictor."},
    {"propagation", "value_transform."},
    {"prototypes", "head.prototypes."},
    {"classifier", "head.fc_cls."},
    {"classifier", "classifier."},
    {"classifier", "fc."},
});

}  // namespace

ForeignBackbone::ForeignBackbone(const WeightFile& file) : file_(file) {
  bool is_found = false;
  for (const WeightFile::Entry& entry : file.entries) {
    for (const bool is_numbered : {false, true}) {
      const std::string_view ending = is_numbered ? "4.0.conv1.weight" : "layer1.0.conv1.weight";
      if (!entry.name.ends_with(ending)) continue;
      const std::string prefix = entry.name.substr(0, entry.name.size() - ending.size());
      if (!prefix.empty() && !prefix.ends_with('.')) continue;
      if (is_found && (is_a_teachers(prefix) || !is_a_teachers(prefix_))) continue;
      is_found = true;
      prefix_ = prefix;
      is_numbered_ = is_numbered;
    }
  }
  if (is_found) return;
  std::vector<std::string> names = names_in(file.entries);
  names.resize(std::min<size_t>(names.size(), 4));
  if (names.empty()) reject("{} holds no tensors. Name a file of weights.", file.path.string());
  reject(
      "{} holds no ResNet: none of its {} tensors is named like layer1.0.conv1.weight. They begin: "
      "{}. Name the weights of a torchvision, timm or PASSL ResNet.",
      file.path.string(), file.entries.size(), join(names));
}

const WeightFile::Entry* ForeignBackbone::find(const std::string& name) const {
  if (!is_numbered_) return find_either(file_, prefix_ + name);
  const int place =
      name.starts_with("layer") ? name.at(5) - '1' + 4 : (name.starts_with("bn") ? 1 : 0);
  return find_either(file_, fmt::format("{}{}{}", prefix_, place, name.substr(name.find('.'))));
}

std::vector<const WeightFile::Entry*> ForeignBackbone::tensors() const {
  // Under other prefixes, such as "module.", anything may lie beside the ResNet's own layers.
  const bool is_alone =
      has_any(prefix_, {"backbone.", "trunk.", "feature_blocks.", "resnet.", "encoder"});
  std::vector<const WeightFile::Entry*> found;
  for (const WeightFile::Entry& entry : file_.entries) {
    if (!entry.name.starts_with(prefix_) || entry.name.ends_with(".num_batches_tracked")) continue;
    const std::string part =
        entry.name.substr(prefix_.size(), entry.name.find('.', prefix_.size()) - prefix_.size());
    const std::string word = part.substr(0, part.find_last_not_of("0123456789") + 1);
    constexpr std::array<std::string_view, 9> kLayers{"conv",    "bn",   "layer", "act",     "relu",
                                                      "maxpool", "stem", "norm",  "attnpool"};
    const bool is_head =
        word.empty() || word.starts_with("fc") ||
        has_any(word, {"head", "classifier", "proj", "pred", "proto", "mlp", "neck", "linear"});
    if (is_numbered_ ? part.size() == 1 && part >= "0" && part <= "7"
                     : std::ranges::count(kLayers, word) > 0 || (is_alone && !is_head)) {
      found.push_back(&entry);
    }
  }
  return found;
}

int64_t ForeignBackbone::convolutions() const {
  int64_t count = 0;
  for (int stage = 1; stage <= 4; ++stage) {
    for (int index = 0;; ++index) {
      if (find(fmt::format("layer{}.{}.conv{}.weight", stage, index / 3, index % 3 + 1)) !=
          nullptr) {
        ++count;
      } else if (index % 3 == 0) {
        break;
      }
    }
  }
  return count;
}

std::vector<std::pair<std::string, std::string>> ForeignBackbone::settings() const {
  const WeightFile::Entry* stem = find("conv1.weight");
  if (stem == nullptr || stem->shape.size() != 4) return {};
  return {{"backbone.name", fmt::format("resnet{}", convolutions() + 2)},
          {"backbone.width", std::to_string(stem->shape[0])},
          {"backbone.stem", stem->shape[3] == 3 ? "small" : "imagenet"},
          {"data.channels", std::to_string(stem->shape[1])}};
}

// A head lies beside the backbone, or beside something that holds it.
const WeightFile::Entry* ForeignBackbone::find_in_head(const std::string& head, size_t layer,
                                                       const std::string& leaf) const {
  for (size_t end = 0; end <= prefix_.size(); ++end) {
    if (end > 0 && prefix_[end - 1] != '.') continue;
    for (const HeadPlace& place : kHeadPlaces) {
      if (place.head != head) continue;
      const std::string start = prefix_.substr(0, end).append(place.prefix);
      std::vector<std::string> layers;
      for (const WeightFile::Entry& entry : file_.entries) {
        const std::string path = entry.name.substr(0, entry.name.rfind('.') + 1);
        if (path.starts_with(start) && std::ranges::count(layers, path) == 0)
          layers.push_back(path);
      }
      if (layer < layers.size()) return find_either(file_, layers[layer] + leaf);
    }
  }
  return nullptr;
}

}  // namespace passl
