#pragma once

#include "data/loading/batches.h"
#include "recipe/recipe.h"

namespace passl {

/// An image as evaluation sees it, and then its views.
struct SampleViews {
  std::string name;
  std::vector<Image> images;
};

/// Of the first `count` images that a run takes, or of all if there are fewer.
std::vector<SampleViews> sample_views(const Dataset& dataset, const Recipe& recipe, int64_t count,
                                      BadImages& bad);

/// Throws BadImage.
Image as_evaluation_sees(const Dataset& dataset, int64_t index, const TransformList& preprocess);

}  // namespace passl
