// The part of a checkpoint's metadata that describes its model: the model card as JSON, and how the
// run began (docs/formats.md). It is always written in the newest format, and read from any.
#pragma once

#include "recipe/model_card.h"
#include "weights/checkpoint.h"

namespace passl {

struct Recipe;

/// A model card as the two JSON texts that a checkpoint's metadata has under these names.
struct ModelCardJson {
  std::string architecture;
  std::string preprocessing;
};

ModelCardJson to_json(const ModelCard& card);
/// These two read the newest format. `origin` names the file in messages. The first returns a
/// recipe's `backbone` and `data` sections.
Setting settings_of_card(const ModelCardJson& json, const std::string& origin);
ModelCard model_card_from_json(const ModelCardJson& json, const std::string& origin);

/// Returns the metadata for the checkpoints of a run. `range_misfits` says that the model's range
/// clips or flattens many of its own training images, as a window on CT scans is meant to. Other
/// data that the range does not fit is then not refused.
Metadata model_metadata(const Recipe& recipe, bool range_misfits = false);

void mark_range_misfits(Metadata& metadata);

/// Returns the model's part of a checkpoint's metadata, as the newest format would have it. This is
/// the only function that knows how the earlier formats describe a model.
Metadata migrate_model_metadata(const Checkpoint& checkpoint);

/// Returns the card of a checkpoint's model. `range`, if it is not empty, is a value of --range
/// that replaces the saved range.
ModelCard model_card(const Checkpoint& checkpoint, const std::string& range = "");

/// Returns the flag of that name, which model_metadata describes.
bool range_misfits(const Checkpoint& checkpoint);

/// Returns the keys that a checkpoint states, as a recipe's `backbone` and `data` sections.
Setting saved_settings(const Checkpoint& checkpoint);

/// Refuses to start a run with the resolved recipe `resolved` from the model `name`, if its
/// `saved` settings differ from the recipe's in a structural key. The shapes of tensors do not show
/// every such difference, since a pooling layer has no weights.
void check_same_structure(const std::string& name, const Setting& saved, const Setting& resolved);

}  // namespace passl
