#pragma once

#include "jobs/datasets/recipe_data.h"

/// Decides which labelled images a classifier is trained on, and which it is scored on.
namespace passl {

/// Leaves out the unlabelled images, holds some of the others out, and keeps the recipe's share of
/// the rest. The held-out images do not depend on the seed, so that runs can be compared on them.
TrainingImages split_labelled(const std::shared_ptr<const Dataset>& all, const Labels& labels,
                              const Recipe& recipe);

}  // namespace passl
