#pragma once

#include "data/loading/batches.h"
#include "recipe/recipe.h"

/// Makes a few images as the network receives them, for previews and reports.
namespace passl {

struct SampleViews {
  int64_t index;  // in the dataset
  std::string name;
  std::vector<Image> images;  // the image as evaluation sees it, and then its training views
};

/// Returns the first `count` images that a run would take, or all of them if there are fewer.
std::vector<SampleViews> sample_views(const Dataset& dataset, const Recipe& recipe, int64_t count,
                                      BadImages& bad);

/// Returns an image after `preprocess`. Throws BadImage if it cannot be read.
Image as_evaluation_sees(const Dataset& dataset, int64_t index, const TransformList& preprocess);

}  // namespace passl
