#pragma once

#include <string>
#include <vector>

#include "data/image.h"

namespace passl {

/// The PNG chunk by which a sheet is known for ours.
constexpr std::string_view kSheetMark{"tEXtSoftware\0passl", 18};

/// A PNG file that shows rows of images, each on a grey ground. Images of other than one or three
/// channels are shown by their first three, and small ones are enlarged pixel by pixel.
std::string draw_sheet(const std::vector<std::vector<ImageView>>& rows);

/// A small PNG or JPEG file that shows one image likewise.
std::string draw_thumbnail(ImageView image);

}  // namespace passl
