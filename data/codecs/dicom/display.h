#pragma once

#include "data/codecs/dicom/frames.h"

/// Turns a DICOM frame's stored values into an image, by the transformations of the standard's
/// part 3, C.11.
namespace passl::dicom {

/// Colour and palette images become RGB. Grey values are rescaled, and MONOCHROME1 is inverted so
/// that white is high. With `applies_window`, they are then mapped to [0, 1] by the frame's first
/// window or table, or else by their own extremes. Throws BadImage.
void display(const Tags& tags, int64_t frame, StoredFrame stored, bool applies_window,
             Image& output);

}  // namespace passl::dicom
