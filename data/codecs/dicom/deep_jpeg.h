#pragma once

#include <string_view>

#include "data/image.h"

/// Decodes the lossless and the 12-bit JPEG processes, which libjpeg-turbo lacks before version 3.
/// They use the builds of libjpeg that come with GDCM. GDCM's own wrapper for those ends the
/// process at some damage, and passes over other damage.
namespace passl::dicom {

/// `output` must have the stream's size and samples, in 16 bits. The samples stay as they are
/// stored, with no change of colour space. Both return false if the stream is damaged.
bool decode_lossless_jpeg(std::string_view stream, Image& output);
bool decode_12_bit_jpeg(std::string_view stream, Image& output);

}  // namespace passl::dicom
