#pragma once

#include <memory>
#include <string>
#include <vector>

#include "recipe/passl/translate.h"
#include "recipe/recipe.h"

/// What training and passl_data share: from a command line to a recipe fitted to its data.
namespace passl {

/// Each -o, and then --data if it was given.
std::vector<Override> overrides_of(const std::vector<std::string>& texts, const std::string& data);

/// A recipe's `data.train`. A classifier gets only the labelled images.
std::shared_ptr<const Dataset> open_training_data(const Recipe& recipe);

/// `seen` is the dataset's survey. `dataset` must outlive the result.
Circumstances circumstances_of(const Dataset& dataset, const Survey& seen, int ranks_on_node = 1);

/// Each image's class; none unless all have one. Noise is given some, so that any method can be
/// timed.
std::vector<int32_t> training_labels(const Dataset& dataset);

/// In the order of their numbers, on a line each.
std::string class_names(const Dataset& dataset);

/// What to read from: the dataset itself, or a cache over it.
std::shared_ptr<const Dataset> cached_as_asked(const std::shared_ptr<const Dataset>& dataset,
                                               const Recipe& recipe);

}  // namespace passl
