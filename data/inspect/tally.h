#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "data/codecs/pixels.h"
#include "data/dataset.h"

namespace passl {

/// Images that something is true of.
struct Counted {
  int64_t count = 0;
  std::string example{};
};

/// What the images that were read have lost on their way into a network.
struct PixelLosses {
  int64_t images = 0;     // that were read
  Counted clipped{};      // over a quarter of their values lie beyond the range
  Counted faint{};        // their values span under a fourteenth of it
  Counted lost_band{};    // their alpha channel is no transparency, and is dropped
  double faint_span = 0;  // the widest of the faint ones, as a share of the range
  double other_span = 1;  // the narrowest of the other 16-bit and float images

  PixelLosses& operator+=(const PixelLosses& other);

  /// Says why, if more than a small share are on another scale than the range: clipped, or faint
  /// with a gap between them and all the others. A few dark scenes are just part of the data.
  std::string misfit() const;
  /// One for each kind of loss that there is.
  std::vector<std::string> sentences() const;
};

/// A dataset that looks at each image when it is first fetched.
class Tally final : public WrappedDataset {
 public:
  Tally(const Dataset& source, const PixelFormat& format)
      : WrappedDataset(source), format_(format), notes_(source.size()) {}

  Picture fetch(int64_t index, const Demand& demand, Image& buffer) const override;

  /// What it has seen, for another process's `merge`.
  std::string notes() const;
  void merge(std::string_view notes);
  PixelLosses losses() const;

 private:
  PixelFormat format_;
  mutable std::vector<std::atomic<uint16_t>> notes_;
};

}  // namespace passl
