#pragma once

#include <functional>

#include "data/augment/transform_list.h"
#include "data/inspect/survey.h"
#include "models/backbone.h"

namespace passl {

/// A backbone, and how to prepare images for it. This much travels with every checkpoint.
struct ModelCard {
  Backbone backbone;
  TransformList preprocess;
  Decoding decoding{};

  ViewFormat view_format() const;
};

/// What a dataset shows of its pixels. The defaults are for before it is opened.
struct PixelFacts {
  int channels = 0;
  bool is_deep = false;  // these three as in Survey
  std::optional<Interval> range{};
  std::optional<Interval> float_range{};
  double mean_bytes = 0;  // of an image that had to be decoded
  std::function<ChannelStatistics(const PixelFormat&)> measure{};
};

/// Reads the `backbone` section, and the keys of `data` that say what it takes.
ModelCard read_model(Options& root, Options& data, int typical_side, const PixelFacts& facts);

/// The same from those two sections of a resolved recipe, as a checkpoint keeps them.
ModelCard read_model_card(const Setting& saved);

}  // namespace passl
