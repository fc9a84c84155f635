#pragma once

#include <cstdint>

#include "data/image.h"

namespace passl {

/// What a last channel that is marked as alpha holds. Programs mark a fourth band so, too.
enum class AlphaUse : uint8_t {
  transparency,  // most pixels are clear or opaque, or only alpha holds a picture
  band,
};

/// For a whole image that has such a channel.
AlphaUse use_of_alpha(ImageView image);

/// The value of an opaque pixel.
float opaque_value(Depth depth);

/// What a transparent image is laid on, from 0 to 1: white as on a page, unless all that shows is
/// white too. Deep images get 0, like missing data.
float background_for(ImageView image);

}  // namespace passl
