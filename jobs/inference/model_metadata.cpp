#include "jobs/inference/model_metadata.h"

#include "core/support/error.h"
#include "jobs/output/json.h"
#include "recipe/recipe.h"

namespace passl {
namespace {

constexpr const char* kMisfitKey = "range_misfits";
constexpr const char* kRgb = "RGB";  // what the metadata says for three channels

/// Parses one of a card's two texts. Converting a deeply nested value would overflow the stack, so
/// that is refused too.
Json parse_card_object(const std::string& text, const char* key, const std::string& origin) {
  constexpr int kDeepest = 32;
  const auto refuse = [&] {
    reject("the checkpoint {} is damaged: its {} is not a valid JSON object.", origin, key);
  };
  const auto is_shallow = [&](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
    if (depth > kDeepest) refuse();
    return true;
  };
  Json object = Json::parse(text, is_shallow, /*allow_exceptions=*/false);
  if (!object.is_object()) refuse();
  return object;
}

void set_origin(Setting& setting, const std::string& origin) {
  setting.origin = origin;
  for (Setting& item : setting.children) set_origin(item, origin);
}

ModelCardJson card_json_of(const Checkpoint& checkpoint) {
  const Metadata metadata = migrate_model_metadata(checkpoint);
  return {.architecture = metadata.at("architecture"),
          .preprocessing = metadata.at("preprocessing")};
}

}  // namespace

ModelCardJson to_json(const ModelCard& card) {
  Json sections = json_of(card.to_settings());
  Json& preprocessing = sections.at("data");
  if (card.preprocess.pixels().channels == kImageChannels) preprocessing["channels"] = kRgb;
  return {.architecture = json_line(sections.at("backbone")),
          .preprocessing = json_line(preprocessing)};
}

Setting settings_of_card(const ModelCardJson& json, const std::string& origin) {
  Json sections = Json::object();
  sections["backbone"] = parse_card_object(json.architecture, "architecture", origin);
  sections["data"] = parse_card_object(json.preprocessing, "preprocessing", origin);
  Json& channels = sections["data"]["channels"];
  if (channels.is_null() || channels == kRgb) channels = kImageChannels;
  Setting settings = parse_json(json_line(sections));
  set_origin(settings, origin);
  return settings;
}

ModelCard model_card_from_json(const ModelCardJson& json, const std::string& origin) {
  return ModelCard::from_settings(settings_of_card(json, origin));
}

void mark_range_misfits(Metadata& metadata) { metadata[kMisfitKey] = "true"; }

Metadata model_metadata(const Recipe& recipe, bool range_misfits) {
  const ModelCardJson card = to_json(ModelCard::from_settings(recipe.resolved));
  Metadata metadata{{"architecture", card.architecture},
                    {"preprocessing", card.preprocessing},
                    {"seed", std::to_string(recipe.seed)}};
  if (recipe.start.has_weights()) metadata["start"] = "pretrained";
  if (range_misfits) mark_range_misfits(metadata);
  return metadata;
}

Metadata migrate_model_metadata(const Checkpoint& checkpoint) {
  Metadata metadata;
  for (const char* key : {"architecture", "preprocessing"})
    metadata[key] = checkpoint.metadata(key);
  for (const char* key : {"seed", "start", kMisfitKey}) {
    if (checkpoint.has(key)) metadata[key] = checkpoint.metadata(key);
  }
  // Formats 1 and 2 were written when there was only one image reader, which refused no data for
  // its range. Their models must go on giving the features that they gave.
  if (checkpoint.counter("format_version") < 3) {
    Json preprocessing =
        parse_card_object(metadata["preprocessing"], "preprocessing", checkpoint.path().string());
    preprocessing["reader_version"] = 1;
    metadata["preprocessing"] = json_line(preprocessing);
    mark_range_misfits(metadata);
  }
  return metadata;
}

ModelCard model_card(const Checkpoint& checkpoint, const std::string& range) {
  ModelCard card = model_card_from_json(card_json_of(checkpoint), checkpoint.path().string());
  if (!range.empty()) card.set_range(parse_range(range));
  return card;
}

bool range_misfits(const Checkpoint& checkpoint) {
  return migrate_model_metadata(checkpoint).contains(kMisfitKey);
}

Setting saved_settings(const Checkpoint& checkpoint) {
  return settings_of_card(card_json_of(checkpoint), checkpoint.path().string());
}

void check_same_structure(const std::string& name, const Setting& saved, const Setting& resolved) {
  for (const std::string& key : structural_backbone_keys()) {
    const Setting* trained = saved.find(key);
    const Setting* wanted = resolved.find(key);
    if (trained == nullptr || wanted == nullptr || trained->value == wanted->value) continue;
    reject("{} was trained with another {}. Add -o {}={}.", name, trained->key, key,
           trained->value);
  }
}

}  // namespace passl
