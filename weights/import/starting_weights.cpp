#include "weights/import/starting_weights.h"

#include <algorithm>
#include <cmath>

#include "core/support/error.h"
#include "core/support/text.h"
#include "models/backbone.h"
#include "weights/import/foreign_names.h"

namespace passl {
namespace {

const std::string& backbone_prefix() {
  static const std::string prefix = std::string(kBackboneScope) + ".";
  return prefix;
}

bool is_a_students(const Variable& variable) {
  return (variable.region == Region::parameters || variable.region == Region::statistics ||
          variable.region == Region::fixed) &&
         !variable.name.starts_with(kTeacherPrefix);
}

bool is_stem(const Variable& variable) {
  return variable.name == backbone_prefix() + "conv1.weight";
}

Shape shape_in_file(const Variable& variable, const WeightFile::Entry& entry) {
  const Shape& shape = variable.type.shape;
  if (shape.size() == 2 && entry.is_paddles) return {shape[1], shape[0]};
  if (shape.size() != 4) return shape;
  const bool adapts = is_stem(variable) && entry.shape.size() == 4 && entry.shape[1] == 3;
  return {shape[0], adapts ? 3 : shape[3], shape[1], shape[2]};
}

/// From OIHW. Where RGB filters meet another number of bands, each band gets an equal share of
/// their sum, so that a grey image gives what it gave before.
std::vector<double> channels_last(const std::vector<double>& values, const Extents& sizes,
                                  int64_t given) {
  std::vector<double> result(sizes.count * sizes.pixels() * sizes.channels);
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    const int64_t place = i / sizes.channels;
    const auto at = [&](int64_t c) {
      return values[(place / sizes.pixels() * given + c) * sizes.pixels() + place % sizes.pixels()];
    };
    result[i] = given == sizes.channels
                    ? at(i % sizes.channels)
                    : (at(0) + at(1) + at(2)) / static_cast<double>(sizes.channels);
  }
  return result;
}

std::vector<double> values_for(const Variable& variable, const WeightFile::Entry& entry) {
  std::vector<double> values = entry.values();
  const Shape& shape = variable.type.shape;
  if (shape.size() == 4) return channels_last(values, Extents(variable.type), entry.shape[1]);
  if (shape.size() != 2 || !entry.is_paddles) return values;
  return channels_last(values, Extents({variable.type.dtype, {1, 1, shape[0], shape[1]}}),
                       shape[1]);
}

}  // namespace

StartingWeights::StartingWeights(const std::filesystem::path& path, Extent extent,
                                 const Variables& variables)
    : file_(path) {
  match_backbone(variables);
  if (extent == whole_model) match_heads(variables);
  summary_ = fmt::format("{} tensors from {}{}", matches_.size(), path.string(), summary_);
}

void StartingWeights::match_backbone(const Variables& variables) {
  const ForeignBackbone found(file_);
  std::vector<std::string> settings;
  for (const auto& [key, value] : found.settings()) {
    if (key != "data.channels" || value != "3")
      settings.push_back(fmt::format("{}={}", key, value));
  }
  const std::string remedy =
      settings.empty()
          ? "Only a plain ResNet, as torchvision has it, can be read."
          : fmt::format("If the file is whole, its backbone is -o {}.", join(settings, " "));
  if (!found.prefix().empty())
    summary_ = fmt::format(", with the backbone under '{}'", found.prefix());
  for (const Variable* each : variables.whole()) {
    const Variable& variable = *each;
    if (!is_a_students(variable) || !variable.name.starts_with(backbone_prefix())) continue;
    const WeightFile::Entry* entry = found.find(variable.name.substr(backbone_prefix().size()));
    add(variable, entry, remedy);
    if (!is_stem(variable) || entry->shape[1] == variable.type.columns()) continue;
    summary_ +=
        fmt::format("; the RGB filters are shared out among {} bands", variable.type.columns());
  }
  std::vector<std::string> left_over;
  for (const WeightFile::Entry* entry : found.tensors()) {
    if (std::ranges::count(matches_, entry, &Match::second) == 0) left_over.push_back(entry->name);
  }
  if (left_over.empty()) return;
  const size_t count = left_over.size();
  left_over.resize(std::min<size_t>(count, 4));
  reject(
      "{} has {} that this backbone has no place for: {}{}. It is another architecture, and "
      "would give other features without them. Its plain ResNet layers are those of -o {}.",
      file_.path.string(), counted(static_cast<int64_t>(count), "tensor"), join(left_over),
      count > 4 ? " and more" : "", join(settings, " "));
}

void StartingWeights::match_heads(const Variables& variables) {
  const ForeignBackbone found(file_);
  std::map<std::string, std::vector<std::string>> layers;  // by head
  for (const Variable* each : variables.whole()) {
    const Variable& variable = *each;
    const std::string& name = variable.name;
    const WeightFile::Entry* entry = file_.find(name);
    if (!is_a_students(variable)) {
      if (name.starts_with(kTeacherPrefix) && entry != nullptr &&
          entry->shape == shape_in_file(variable, *entry)) {
        matches_.emplace_back(&variable, entry);
      }
      continue;
    }
    if (name.starts_with(backbone_prefix())) continue;
    const std::string head = name.substr(0, name.find('.'));
    const size_t leaf = name.rfind('.') + 1;
    std::vector<std::string>& known = layers[head];
    if (known.empty() || known.back() != name.substr(0, leaf))
      known.push_back(name.substr(0, leaf));
    if (entry == nullptr || entry->is_paddles)
      entry = found.find_in_head(head, known.size() - 1, name.substr(leaf));
    add(variable, entry,
        "Use the recipe that it was trained with, or --pretrained to take only its backbone.");
  }
}

void StartingWeights::add(const Variable& variable, const WeightFile::Entry* entry,
                          const std::string& remedy) {
  if (entry == nullptr)
    reject("{} has no tensor for {}. {}", file_.path.string(), variable.name, remedy);
  if (const Shape wanted = shape_in_file(variable, *entry); entry->shape != wanted) {
    reject("{} in {} is {}, but this model's is {}. {}", entry->name, file_.path.string(),
           to_string({DType::f32, entry->shape}).substr(3),
           to_string({DType::f32, wanted}).substr(3), remedy);
  }
  matches_.emplace_back(&variable, entry);
}

void StartingWeights::write_to(Store& store) const {
  for (const auto& [variable, entry] : matches_) {
    if (!is_held(*variable)) continue;
    const std::vector<double> values = values_for(*variable, *entry);
    if (!std::ranges::all_of(values, [](double x) { return std::isfinite(x); })) {
      reject("{} in {} is not finite, so the run that saved it had diverged. Name an earlier file.",
             entry->name, file_.path.string());
    }
    store.write(*variable, values);
    const Variable* twin = store.variables().find(std::string(kTeacherPrefix) + variable->name);
    if (twin != nullptr && std::ranges::count(matches_, twin, &Match::first) == 0)
      store.write(*twin, values);
  }
}

}  // namespace passl
