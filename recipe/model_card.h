// Describes a model apart from its weights: the backbone, and how images are prepared for it. A run
// reads this from its recipe, and every checkpoint carries it (jobs/inference/model_metadata.h).
#pragma once

#include <functional>

#include "data/augment/transform_list.h"
#include "data/inspect/survey.h"
#include "models/backbone.h"

namespace passl {

struct ModelCard {
  Backbone backbone;
  TransformList preprocess;  // makes the one view that evaluation and embedding see
  Decoding decoding{};
  /// The resolved `backbone` section that `backbone` was built from.
  Setting backbone_settings{};
  /// The resolved `data.preprocess` list that `preprocess` was built from.
  Setting preprocess_settings{};

  /// Builds a card from the `backbone` and `data` sections of a resolved recipe or a checkpoint.
  /// Nothing is fitted to any data, so the size, the normalisation and the transforms must be
  /// there.
  static ModelCard from_settings(const Setting& saved);
  /// Returns those two sections. An optional key of `data` is left out if it has its default value.
  Setting to_settings() const;

  /// Returns the card for images whose shorter side is `side`. Every resize is scaled alike, so the
  /// same share of an image is cropped.
  ModelCard with_image_size(int64_t side) const;

  /// Replaces the stored pixel values that mean 0 and 1, for 16-bit and float images alike.
  void set_range(Interval range);

  ViewFormat view_format() const;
};

/// What a sample of a dataset shows about its pixels. The defaults stand for data that is not open.
struct PixelFacts {
  int channels = 0;
  // The next three fields are those of the same names in Survey.
  bool is_deep = false;
  std::optional<Interval> range{};
  std::optional<Interval> float_range{};
  double mean_bytes = 0;  // the average size of the images that had to be decoded
  /// Measures each channel's mean and deviation on the sample. It is called only if they are
  /// needed.
  std::function<ChannelStatistics(const PixelFormat&)> measure{};
};

/// Reads a recipe's `backbone` section, and the keys of `data` that describe the backbone's input.
/// Keys that are left out are fitted to the images, whose shorter side is usually `typical_side`.
ModelCard read_model(Options& root, Options& data, int typical_side, ImageSizes sizes,
                     const PixelFacts& facts);

/// Parses the value of --range, which is "LOW,HIGH".
Interval parse_range(const std::string& text);

}  // namespace passl
