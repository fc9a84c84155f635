#pragma once

#include <cstdint>

#include "data/image.h"

/// Decides what an image's alpha channel means, and what a transparent image is laid on.
namespace passl {

/// What a channel that is marked as alpha really holds. Some programs mark any fourth band as
/// alpha.
enum class AlphaUse : uint8_t {
  transparency,  // most pixels are fully clear or opaque, or only alpha holds a picture
  band,
};

/// Judges from a sample of the pixels. `image` must be a whole image with an alpha channel.
AlphaUse use_of_alpha(ImageView image);

/// Returns the alpha of an opaque pixel, which is also the value of white.
float opaque_value(Depth depth);

/// Returns the level, from 0 to 1, on which a transparent image is laid. It is white, as on a page,
/// unless everything visible is nearly white too. Images of over 8 bits get 0, as missing data
/// does.
float background_for(ImageView image);

}  // namespace passl
