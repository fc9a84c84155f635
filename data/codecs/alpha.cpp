#include "data/codecs/alpha.h"

#include <algorithm>

#include "data/inspect/levels.h"

namespace passl {

float opaque_value(Depth depth) {
  if (depth == Depth::f32) return 1;
  return depth == Depth::u8 ? 255 : 65535;
}

AlphaUse use_of_alpha(ImageView image) {
  const PixelType type = image.type;
  const auto pixels = spread_pixels(image.size, 1024);
  int64_t clear_or_opaque = 0;
  bool is_one_color = true;
  for (const auto& [y, x] : pixels) {
    const size_t at = static_cast<size_t>(x) * type.channels;
    const float alpha = value_in(image, y, at + type.colors());
    clear_or_opaque += alpha == 0 || alpha == opaque_value(type.depth) ? 1 : 0;
    for (int c = 0; c < type.colors(); ++c)
      is_one_color &= value_in(image, y, at + c) == value_in(image, 0, c);
  }
  return is_one_color || 2 * clear_or_opaque > std::ssize(pixels) ? AlphaUse::transparency
                                                                  : AlphaUse::band;
}

float background_for(ImageView image) {
  if (image.type.depth != Depth::u8) return 0;
  constexpr uint8_t kNearlyWhite = 230;
  const size_t colors = image.type.colors();
  for (int y = 0; y < image.size.height; ++y) {
    for (auto rest = image.row(y); !rest.empty(); rest = rest.subspan(colors + 1)) {
      if (rest[colors] > 0 && std::ranges::min(rest.first(colors)) < kNearlyWhite) return 1;
    }
  }
  return 0;
}

}  // namespace passl
