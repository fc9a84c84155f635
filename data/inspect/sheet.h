#pragma once

#include <string>
#include <vector>

#include "data/image.h"

/// Draws images as files for people to look at, in previews and reports.
namespace passl {

/// Every sheet has this PNG chunk, so that we can recognise our own file before overwriting it.
constexpr std::string_view kSheetMark{"tEXtSoftware\0passl", 18};

/// Returns a PNG file that shows rows of images on a grey background. An image with more than three
/// channels is shown by its first three. Small images are enlarged without smoothing.
std::string draw_sheet(const std::vector<std::vector<ImageView>>& rows);

/// Returns a small PNG or JPEG file that shows one image, with its channels chosen as in a sheet.
std::string draw_thumbnail(ImageView image, int longest_side = 128);

/// Returns a whole image of any type as bytes of RGB, shrunk to fit within `frame`. An image of
/// over 8 bits is scaled by its own values, and one of more than three bands is shown by its first
/// three.
Image as_shown(ImageView image, Size frame);

}  // namespace passl
