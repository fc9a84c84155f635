#include "weights/import/foreign_backbone.h"

#include <algorithm>
#include <array>

#include "core/support/error.h"
#include "core/support/text.h"
#include "weights/import/foreign_resnet.h"
#include "weights/import/timm_named.h"

namespace passl {
namespace {

/// A prefix under which another program keeps the layers of one of our heads.
struct HeadPlace {
  std::string_view head;
  std::string_view prefix;
};

/// These are the places of PASSL's heads, and of torchvision's and timm's classifiers.
constexpr auto kHeadPlaces = std::to_array<HeadPlace>({
    {"projector", "encoder_q.1.mlp."},
    {"projector", "encoder_q.1.fc."},
    {"projector", "encoder.1."},
    {"projector", "encoder.fc."},
    {"projector", "towers.0.1."},
    {"projector", "neck."},
    {"projector", "online_network.projection."},
    {"projector", "projection_head."},
    {"projector", "base_encoder.head."},
    {"grid", "encoder_q.1.mlp2."},
    {"instance", "neck_instance."},
    {"predictor", "predictor."},
    {"propagation", "value_transform."},
    {"prototypes", "head.prototypes."},
    {"prototypes", "prototypes."},
    {"classifier", "head.fc_cls."},
    {"classifier", "classifier."},
    {"classifier", "fc."},
    {"classifier", "linear.linear."},
    {"classifier", "projection_head."},
    {"classifier", "head.fc."},
    {"classifier", "head."},
});

}  // namespace

bool contains_any(const std::string& name, std::initializer_list<const char*> parts) {
  return std::ranges::any_of(parts, [lower = lowercase(name)](const char* part) {
    return lower.find(part) != std::string::npos;
  });
}

// The last two parts are VISSL's, which keeps MoCo's teacher inside its loss.
bool is_teacher_prefix(const std::string& prefix) {
  return contains_any(prefix, {"_k.", "_m.", "key", "momentum", "target", "teacher", "towers.1.",
                               "ema.", "_ema", "moco_encoder", "loss."});
}

std::optional<std::string> student_prefix(const WeightFile& file, std::string_view marker) {
  std::optional<std::string> found;
  for (const WeightFile::Entry& entry : file.entries) {
    if (!entry.name.ends_with(marker)) continue;
    const std::string prefix = entry.name.substr(0, entry.name.size() - marker.size());
    if (!prefix.empty() && !prefix.ends_with('.')) continue;
    if (!found || (is_teacher_prefix(*found) && !is_teacher_prefix(prefix))) found = prefix;
  }
  return found;
}

std::unique_ptr<const ForeignBackbone> find_backbone(const WeightFile& file) {
  std::vector<std::string> families;
  std::vector<std::string> markers;
  std::vector<std::string> readable;
  for (const ForeignFamily* family :
       {&foreign_resnet_family(), &foreign_vit_family(), &foreign_convnext_family()}) {
    if (auto backbone = family->find(file)) return backbone;
    families.emplace_back(family->name);
    markers.emplace_back(family->marker);
    readable.push_back(fmt::format("{} {}", family->sources, family->name));
  }
  std::vector<std::string> names = names_in(file.entries);
  names.resize(std::min<size_t>(names.size(), 4));
  if (names.empty()) reject("{} holds no tensors. Name a file of weights.", file.path.string());
  reject(
      "{} holds no {}: none of its {} tensors is named like {}. They begin: {}. Name the weights "
      "of a {}.",
      file.path.string(), join(families, " or "), file.entries.size(), join(markers, " or "),
      join(names), join(readable, ", or a "));
}

const WeightFile::Entry* ForeignBackbone::find_in_file(std::string name) const {
  if (const WeightFile::Entry* entry = file_.find(name)) return entry;
  const size_t leaf = name.rfind('.') + 1;
  if (name.ends_with(".running_mean"))
    return file_.find(name.replace(leaf, std::string::npos, "_mean"));
  if (name.ends_with(".running_var"))
    return file_.find(name.replace(leaf, std::string::npos, "_variance"));
  return nullptr;
}

// A head lies beside the backbone or beside a module that contains it, so each leading part of the
// backbone's prefix is tried.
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
      if (layer < layers.size()) return find_in_file(layers[layer] + leaf);
    }
  }
  return nullptr;
}

}  // namespace passl
