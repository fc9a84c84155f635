#pragma once

#include <filesystem>

#include "data/dataset.h"
#include "recipe/recipe.h"

/// The sections of a run's page that show its images.
namespace passl {

/// Shows a few images, each with its augmented views.
std::string views_section(const Dataset& dataset, const Recipe& recipe);

/// Shows a few images with their nearest neighbours, by the features of the saved `backbone`. It
/// searches as many images as it can encode in `seconds`. It runs on the CPU, so that it takes none
/// of a GPU's memory.
std::string neighbours_section(const Dataset& dataset, const Recipe& recipe,
                               const std::filesystem::path& backbone, double seconds);

}  // namespace passl
