#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "data/codecs/pixels.h"
#include "data/dataset.h"

/// Counts the images that lose information when they are converted for a network, such as by
/// clipping.
namespace passl {

/// A number of images, and the name of one of them.
struct Counted {
  int64_t count = 0;
  std::string example{};
};

/// What the images read so far have lost on their way into a network.
struct PixelLosses {
  int64_t images = 0;     // the number that were read
  Counted clipped{};      // over a quarter of their values lie beyond the range
  Counted faint{};        // their values span under 7% of the range
  Counted lost_band{};    // their alpha channel holds a band, and is dropped
  double faint_span = 0;  // the widest span of a faint image, as a share of the range
  double other_span = 1;  // the narrowest span of the other 16-bit and float images

  PixelLosses& operator+=(const PixelLosses& other);

  /// Returns a sentence if the data is on another scale than the range, and otherwise "". That is
  /// so if over 5% of the images are clipped, or if over 2% are faint and a gap separates them from
  /// all the others. Without the gap, faint images are just dark scenes.
  std::string misfit() const;
  /// Returns a sentence for each kind of loss that occurred.
  std::vector<std::string> sentences() const;
};

/// Wraps a dataset, and records each image's losses when it is first fetched.
class Tally final : public WrappedDataset {
 public:
  Tally(const Dataset& source, const PixelFormat& format)
      : WrappedDataset(source), format_(format), notes_(source.size()) {}

  Picture fetch(int64_t index, const Demand& demand, Image& buffer) const override;

  /// These two read and restore one image's record, so that it can be kept with its features.
  uint16_t note(int64_t index) const { return notes_[index]; }
  void set_note(int64_t index, uint16_t note) { notes_[index] = note; }

  /// Serialises the records, so that another rank can `merge` them.
  std::string notes() const;
  void merge(std::string_view notes);
  PixelLosses losses() const;

 private:
  PixelFormat format_;
  mutable std::vector<std::atomic<uint16_t>> notes_;
};

}  // namespace passl
