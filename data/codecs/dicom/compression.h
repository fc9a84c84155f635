#pragma once

#include <string_view>

#include "data/image.h"

/// Decompresses one frame of a DICOM file. Every function throws BadImage.
namespace passl::dicom {

/// What the tags say that a frame holds.
struct FrameForm {
  Size size;
  int samples = 1;
  int bits_allocated = 0;
  bool is_rgb = false;
};

/// Whether a fragment begins an image in any of the JPEG formats.
bool begins_codestream(std::string_view fragment);

/// Returns the frame as uncompressed pixel data would hold it, with one plane after another.
std::string decode_run_lengths(std::string_view frame, const FrameForm& form);

/// Decodes JPEG (lossy or lossless), JPEG-LS or JPEG 2000, after checking that it has the size in
/// `form`. Returns whether the codec has converted YCbCr to RGB.
bool decode_codestream(std::string_view frame, const FrameForm& form, Image& output);

}  // namespace passl::dicom
