#pragma once

#include "data/inspect/tally.h"

/// What a sample of a dataset's images shows. The sample depends on the dataset alone, since a
/// recipe is fitted to it.
namespace passl {

struct Survey {
  int typical_side = 0;  // the median shorter side
  int channels = 0;      // that most images have. Alpha counts only where it holds a band
  bool is_deep = false;  // most images have over 8 bits
  /// If any has: as in PixelFormat.
  std::optional<Interval> range{};
  std::optional<Interval> float_range{};
  double mean_bytes = 0;  // of a decoded image
  int64_t tried = 0;
  Counted unreadable{};  // among those; the example has the reason too
};

/// Refuses a dataset that is mostly unreadable.
Survey survey(const Dataset& dataset);

/// What the sample loses in this format.
PixelLosses sample_losses(const Dataset& dataset, const PixelFormat& format);

struct ChannelStatistics {
  std::vector<double> mean;
  std::vector<double> deviation;
};

/// Of values from 0 to 1, with every image counting alike, to four digits. Missing values are
/// left out.
ChannelStatistics measure_channels(const Dataset& dataset, const PixelFormat& format);

}  // namespace passl
