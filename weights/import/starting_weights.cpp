#include "weights/import/starting_weights.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/graph/extents.h"
#include "core/support/error.h"
#include "core/support/text.h"
#include "models/backbone.h"
#include "weights/import/foreign_backbone.h"
#include "weights/stored_form.h"

namespace passl {
namespace {

constexpr int64_t kRgbChannels = 3;

std::string name_in_start(const std::string& name) {
  return fmt::format("{}.{}", kStartScope, name);
}

bool belongs_to_student(const Variable& variable) {
  return (variable.region == Region::parameters || variable.region == Region::statistics ||
          variable.region == Region::fixed) &&
         !variable.name.starts_with(kTeacherPrefix) &&
         !variable.name.starts_with(name_in_start(""));
}

/// Paddle stores a linear layer's weight as [in, out], and everybody else as [out, in].
bool is_transposed(const Variable& variable, const WeightFile::Entry* entry) {
  return variable.kind == VariableKind::linear_weight && entry != nullptr && entry->is_from_paddle;
}

/// Returns the shape that `entry` must have in order to fill `variable`. `entry` may be null.
Shape expected_shape(const Variable& variable, const WeightFile::Entry* entry) {
  Shape shape = stored_shape(variable);
  if (is_transposed(variable, entry)) std::swap(shape[0], shape[1]);
  return shape;
}

/// Reorders filters from OIHW with `given` input channels to OHWI with the extents `sizes`. If RGB
/// filters meet another number of bands, each band gets an equal share of their sum, so that an
/// image whose bands are all equal gives what a grey one gave before.
std::vector<double> channels_last(const std::vector<double>& values, const Extents& sizes,
                                  int64_t given) {
  std::vector<double> result(sizes.count * sizes.pixels() * sizes.channels);
  const int64_t pixels = sizes.pixels();
  double* next = result.data();
  for (int64_t filter = 0; filter < sizes.count; ++filter) {
    for (int64_t pixel = 0; pixel < pixels; ++pixel) {
      const double* first = &values[filter * given * pixels + pixel];
      for (int64_t channel = 0; channel < sizes.channels; ++channel) {
        *next++ = given == sizes.channels ? first[channel * pixels]
                                          : (first[0] + first[pixels] + first[2 * pixels]) /
                                                static_cast<double>(sizes.channels);
      }
    }
  }
  return result;
}

/// Reads a tensor, and returns its values in the variable's own layout.
std::vector<double> values_for(const Variable& variable, const WeightFile::Entry& entry) {
  std::vector<double> values = entry.values();
  if (variable.kind == VariableKind::conv_weight)
    return channels_last(values, Extents(variable.type), entry.shape[1]);
  if (!is_transposed(variable, &entry)) return values;
  // Transposing [in, out] is the same as reordering one filter of `in` channels and `out` pixels.
  const Shape& shape = variable.type.shape;
  return channels_last(values, Extents({variable.type.dtype, {1, 1, shape[0], shape[1]}}),
                       shape[1]);
}

}  // namespace

StartingWeights::StartingWeights(WeightFile file, Extent extent, const Variables& variables)
    : file_(std::move(file)) {
  const std::unique_ptr<const ForeignBackbone> found = find_backbone(file_);
  match_backbone(*found, variables);
  if (extent == whole_model) match_heads(*found, variables);
  summary_ = fmt::format("{} tensors from {}{}", matches_.size(), file_.path.string(), summary_);
}

void StartingWeights::match_backbone(const ForeignBackbone& found, const Variables& variables) {
  const ForeignFamily& family = found.family();
  std::vector<std::string> settings;
  for (const auto& [key, value] : found.settings()) {
    if (key != "data.channels" || value != "3")
      settings.push_back(fmt::format("{}={}", key, value));
  }
  const std::string remedy =
      settings.empty()
          ? fmt::format("Only a plain {}, as {} has it, can be read.", family.name,
                        family.reference)
          : fmt::format("If the file is whole, its backbone is -o {}.", join(settings, " "));
  if (!found.prefix().empty())
    summary_ = fmt::format(", with the backbone under '{}'", found.prefix());

  for (const Variable* variable : variables.global()) {
    const std::string name = name_in_backbone(*variable);
    if (!belongs_to_student(*variable) || name.empty()) continue;
    const WeightFile::Entry* entry = found.find(name);
    Shape shape = expected_shape(*variable, entry);
    const bool has_rgb_filters = name == family.input_weight && entry != nullptr &&
                                 entry->shape.size() == shape.size() &&
                                 entry->shape[1] == kRgbChannels;
    if (has_rgb_filters && shape[1] != kRgbChannels) {
      summary_ += fmt::format("; the RGB filters are shared out among {} bands", shape[1]);
      shape[1] = kRgbChannels;
    }
    add({.variable = variable, .entry = entry}, shape, remedy);
  }

  std::vector<std::string> left_over;
  for (const WeightFile::Entry* entry : found.tensors()) {
    if (std::ranges::count(matches_, entry, &Match::entry) == 0) left_over.push_back(entry->name);
  }
  if (left_over.empty()) return;
  const size_t count = left_over.size();
  left_over.resize(std::min<size_t>(count, 4));
  reject(
      "{} has {} that this backbone has no place for: {}{}. It is another architecture, and "
      "would give other features without them. {}",
      file_.path.string(), counted(static_cast<int64_t>(count), "tensor"), join(left_over),
      count > 4 ? " and more" : "",
      settings.empty() ? remedy
                       : fmt::format("Its plain {} layers are those of -o {}.", family.name,
                                     join(settings, " ")));
}

void StartingWeights::match_heads(const ForeignBackbone& found, const Variables& variables) {
  std::map<std::string, std::vector<std::string>> layers_by_head;  // those that were met so far
  for (const Variable* variable : variables.global()) {
    const std::string& name = variable->name;
    const WeightFile::Entry* entry = file_.find(name);
    if (!belongs_to_student(*variable)) {
      if (name.starts_with(kTeacherPrefix) && entry != nullptr &&
          entry->shape == expected_shape(*variable, entry)) {
        matches_.push_back({.variable = variable, .entry = entry});
      }
      continue;
    }
    if (!name_in_backbone(*variable).empty()) continue;
    // Other programs number a head's layers differently, so a layer is found by its position.
    const std::string head = name.substr(0, name.find('.'));
    const size_t leaf = name.rfind('.') + 1;
    std::vector<std::string>& layers = layers_by_head[head];
    // Where the teacher runs first, a layer's statistics come after all of the head's parameters.
    const size_t layer = std::ranges::find(layers, name.substr(0, leaf)) - layers.begin();
    if (layer == layers.size()) layers.push_back(name.substr(0, leaf));
    if (entry == nullptr || entry->is_from_paddle)
      entry = found.find_in_head(head, layer, name.substr(leaf));
    add({.variable = variable, .entry = entry}, expected_shape(*variable, entry),
        "Use the recipe that it was trained with, or --pretrained to take only its backbone.");
  }
}

void StartingWeights::add(Match match, const Shape& shape, const std::string& remedy) {
  const auto [variable, entry] = match;
  if (entry == nullptr)
    reject("{} has no tensor for {}. {}", file_.path.string(), variable->name, remedy);
  if (entry->shape != shape) {
    const auto text = [](const Shape& sizes) {
      return to_string({DType::f32, sizes}).substr(name_of(DType::f32).size());
    };
    reject("{} in {} is {}, but this model's is {}. {}", entry->name, file_.path.string(),
           text(entry->shape), text(shape), remedy);
  }
  matches_.push_back(match);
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
    const Variable* teacher = store.variables().find(std::string(kTeacherPrefix) + variable->name);
    if (teacher != nullptr && std::ranges::count(matches_, teacher, &Match::variable) == 0)
      store.write(*teacher, values);
    if (const Variable* anchor = store.variables().find(name_in_start(variable->name)))
      store.write(*anchor, values);
  }
}

}  // namespace passl
