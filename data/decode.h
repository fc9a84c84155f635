#pragma once

#include <string_view>

#include "data/image.h"

namespace passl {

/// Decodes by content, not by name, into upright RGB: EXIF orientation is applied, grey is repeated
/// and alpha dropped. Throws BadImage.
void decode_image(std::string_view file, Image& image);

}  // namespace passl
