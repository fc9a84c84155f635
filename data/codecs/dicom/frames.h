#pragma once

#include "data/codecs/dicom/compression.h"
#include "data/codecs/dicom/tags.h"

/// Finds the frames of a DICOM data set, and reads their stored values.
namespace passl::dicom {

constexpr Tag kPhotometricInterpretation = 0x00280004;
constexpr Tag kPixelRepresentation = 0x00280103;

/// One frame's values before any rescaling, palette or window.
struct StoredFrame {
  Size size;
  int samples = 1;
  int bits = 0;  // that are stored
  bool is_signed = false;
  bool is_ycbcr = false;
  std::vector<float> values{};  // [height, width, samples]
};

/// Every member function throws BadImage.
class Frames {
 public:
  /// Checks the frames' size against the limits. `tags` must outlive this object.
  explicit Frames(const Tags& tags);

  int64_t count() const { return count_; }
  StoredFrame decode(int64_t frame) const;

 private:
  /// Returns one frame's compressed bytes, which may lie in several fragments.
  std::string compressed(int64_t frame) const;
  /// Reads uncompressed values, from the one numbered `first` on.
  void unpack(std::string_view bytes, size_t first, bool is_planar, StoredFrame& frame) const;
  void unpack_half_chroma(int64_t index, StoredFrame& frame) const;

  const Tags& tags_;
  FrameForm form_;
  int64_t count_;
  bool holds_floats_;
  std::string_view plain_;                   // the pixel data, if it is not compressed
  std::vector<std::string_view> fragments_;  // the pixel data, if it is
};

}  // namespace passl::dicom
