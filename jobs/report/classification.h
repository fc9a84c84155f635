#pragma once

#include <functional>

#include "data/augment/transform_list.h"
#include "data/dataset.h"
#include "eval/probes/predictions.h"

/// The parts of a page that show where a classifier goes wrong. Each returns HTML.
namespace passl {

constexpr int64_t kMostClassesInMatrix = 40;

struct NamedPicture {
  std::string name{};
  std::string file{};  // the content of a PNG or JPEG file, or empty if there is no picture
};

/// Returns an image as a model with this preprocessing sees it. It only warns if that fails.
NamedPicture picture_as_seen(const Dataset& images, int64_t index, const TransformList& preprocess);

/// Draws the confusion matrix or, for more than kMostClassesInMatrix, lists its commonest errors.
std::string confusions_table(const Predictions& answers, const std::vector<std::string>& names);

/// Shows the wrong answers with the highest confidence. `picture` is given an answer's index.
std::string worst_errors(const Predictions& answers, const std::vector<std::string>& names,
                         const std::function<NamedPicture(size_t)>& picture);

}  // namespace passl
