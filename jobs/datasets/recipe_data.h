#pragma once

#include <memory>
#include <string>
#include <vector>

#include "recipe/passl/translate.h"
#include "recipe/recipe.h"

/// The steps from a command line to a recipe that is resolved on its data. Training, sweeps and
/// `passl_data` share them.
namespace passl {

/// Parses each `-o KEY=VALUE`, and then adds `--data` as an override if it is not empty.
std::vector<Override> overrides_of(const std::vector<std::string>& texts, const std::string& data);

/// Adds an override for each of the flags that a user has given.
void add_overrides(const DataHints& hints, std::vector<Override>& overrides);

struct TrainingImages {
  std::shared_ptr<const Dataset> trained{};
  std::shared_ptr<const Dataset> held_out{};  // null if there are none
  std::vector<int32_t> held_out_groups{};     // each one's, if the recipe has a column of groups
};

/// Opens a recipe's `data.train`. A method that needs labels gets only the labelled images, divided
/// as its LabelSettings say.
TrainingImages open_training_data(const Recipe& recipe);

/// Collects the facts about the data and the machine that a recipe's `auto` values depend on.
/// `seen` is the dataset's survey. `dataset` must outlive the result.
Circumstances circumstances_of(const Dataset& dataset, const Survey& seen, int ranks_on_node = 1);

/// Returns each image's class, or nothing unless every image has one. Synthetic data gets two
/// alternating classes, so that any method can be timed on it.
std::vector<int32_t> training_labels(const Dataset& dataset);

/// Returns the names of the classes in the order of their labels, one on each line.
std::string class_names(const Dataset& dataset);

/// Returns a cache over the dataset if the recipe asks for one and the images need decoding.
/// Otherwise it returns the dataset itself.
std::shared_ptr<const Dataset> cached_as_asked(const std::shared_ptr<const Dataset>& dataset,
                                               const Recipe& recipe);

}  // namespace passl
