#pragma once

#include "data/inspect/tally.h"

/// Measures a sample of a dataset's images, to fit a recipe's `auto` values to them. The sample
/// depends on the dataset alone, so that every run on it gets the same values.
namespace passl {

struct Survey {
  int typical_side = 0;  // the median shorter side
  /// The number of channels that most images have. Alpha counts only where it holds a band.
  int channels = 0;
  bool is_deep = false;  // whether most images have over 8 bits
  /// These two are fitted if any image has over 8 bits. PixelFormat says what they mean.
  std::optional<Interval> range{};
  std::optional<Interval> float_range{};
  double mean_bytes = 0;  // the mean size of a decoded image
  /// The number of images in the sample.
  int64_t tried = 0;
  Counted unreadable{};  // the example includes the reason
};

/// Throws InputError if most of the sample is unreadable.
Survey survey(const Dataset& dataset);

/// Counts what the images of a sample lose when they are converted to `format`.
PixelLosses sample_losses(const Dataset& dataset, const PixelFormat& format);

struct ChannelStatistics {
  std::vector<double> mean;
  std::vector<double> deviation;
};

/// Measures each channel's mean and standard deviation on a scale of 0 to 1, to four significant
/// digits. Every image has the same weight whatever its size, and missing values are left out.
ChannelStatistics measure_channels(const Dataset& dataset, const PixelFormat& format);

}  // namespace passl
