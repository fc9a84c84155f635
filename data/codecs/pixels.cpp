#include "data/codecs/pixels.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <fmt/core.h>

#include "core/runtime/color.h"
#include "data/codecs/alpha.h"
#include "data/inspect/levels.h"

namespace passl {
namespace {

bool is_unit(float value) { return value >= -0.01F && value <= 1.01F; }

[[noreturn]] void refuse_level(float value) {
  throw BadImage(fmt::format(
      "it holds the value {}, outside 0 to 1; set data.range, or --range for a trained model",
      value));
}

/// Copies the image into `output`, adapting the number of channels. `change` maps a stored value to
/// an output value.
template <class In, class Out, class Change>
void convert(ImageView image, Image& output, const Change& change) {
  const int from = image.type.channels;
  const int to = output.view().type.channels;
  const bool keeps = to == from || to == image.type.colors();
  for (int y = 0; y < image.size.height; ++y) {
    const In* in = image.row<In>(y).data();
    Out* out = output.row<Out>(y).data();
    for (int x = 0; x < image.size.width; ++x, in += from, out += to) {
      if (keeps) {
        for (int c = 0; c < to; ++c) out[c] = change(in[c]);
      } else if (image.type.colors() == 1) {
        std::fill_n(out, to, change(in[0]));
      } else {
        *out = change(color::luma({1.0F * in[0], 1.0F * in[1], 1.0F * in[2]}));
      }
    }
  }
}

template <class In>
void convert(ImageView image, Interval range, bool may_clip, Image& output) {
  const float marker =
      image.type.depth == Depth::u16 ? static_cast<float>(image.type.no_data) : NAN;
  const auto scaled = [may_clip, marker, low = static_cast<float>(range.low),
                       span = static_cast<float>(range.high - range.low)](float value) {
    // Geographic rasters mark missing data with NaN or with the largest float.
    const float unit = std::abs(value) < 1e30F && value != marker ? (value - low) / span : 0;
    if (!may_clip && !is_unit(unit)) refuse_level(value);
    return std::clamp(unit, 0.0F, 1.0F);
  };
  if (output.view().type.depth == Depth::f32) return convert<In, float>(image, output, scaled);
  convert<In, uint8_t>(image, output, [&](auto value) {
    if constexpr (std::is_same_v<decltype(value), uint8_t>) return value;
    return static_cast<uint8_t>(std::lrint(255 * scaled(value)));
  });
}

/// Blends `output`, which already holds the colours of `image`, with the background, using the
/// alpha of `image`.
template <class Out>
void blend(ImageView image, float background, Image& output) {
  const size_t channels = output.view().type.channels;
  const float opaque = opaque_value(image.type.depth);
  background *= opaque_value(output.view().type.depth);
  for (int y = 0; y < image.size.height; ++y) {
    for (size_t x = 0; x < static_cast<size_t>(image.size.width); ++x) {
      const float alpha = value_in(image, y, (x + 1) * image.type.channels - 1) / opaque;
      if (!(alpha < 1)) continue;
      for (Out& value : output.row<Out>(y).subspan(x * channels, channels)) {
        const float mixed = background + std::max(alpha, 0.0F) * (value - background);
        value = static_cast<Out>(std::is_integral_v<Out> ? mixed + 0.5F : mixed);
      }
    }
  }
}

/// Chooses a range from the image's own values, for a format that has none.
Interval own_range(ImageView image) {
  Interval seen{INFINITY, -INFINITY};
  bool are_whole = true;
  for (int y = 0; y < image.size.height; ++y) {
    for (size_t x = 0; x < static_cast<size_t>(image.size.width); ++x) {
      for (int c = 0; c < image.type.colors(); ++c) {
        const float value = value_in(image, y, x * image.type.channels + c);
        if (is_missing(value, image.type)) continue;
        seen = {std::min<double>(seen.low, value), std::max<double>(seen.high, value)};
        are_whole &= image.type.depth == Depth::u16 || value == std::trunc(value);
      }
    }
  }
  const auto [low, high] = std::pair<float, float>(seen.low, seen.high);
  if (image.type.depth == Depth::f32 && (low > high || (is_unit(low) && is_unit(high))))
    return {0, 1};
  if (!are_whole || low < 0 || high > 65535)
    refuse_level(is_unit(high) || (are_whole && low < 0) ? low : high);
  return range_of_bits(high);
}

/// Copies `count` pixels that lie `step` bytes apart. If `Bytes` is not 0 it is the size of each
/// copy, and the compiler can then use a plain move.
template <size_t Bytes>
void gather_row(const uint8_t* in, ptrdiff_t step, size_t bytes, int count, uint8_t* out) {
  for (int x = 0; x < count; ++x)
    std::memcpy(out + x * bytes, in + x * step, Bytes ? Bytes : bytes);
}

}  // namespace

Interval range_for(ImageView image, const PixelFormat& format) {
  const Depth depth = image.type.depth;
  if (depth == Depth::f32 && format.float_range) return *format.float_range;
  if (depth != Depth::u8 && format.range) return *format.range;
  if (depth == Depth::u8 || format.reader_version == 1) return {0, opaque_value(depth)};
  return own_range(image);
}

ImageView conform(ImageView image, Box part, const PixelFormat& format, Image& buffer) {
  const PixelType type = image.type;
  ImageView wanted = image.crop(part);
  if (type.depth == Depth::u8 && !format.is_deep && type.channels == format.channels) {
    wanted.type = format.type();
    return wanted;
  }
  const bool fits = format.channels == type.channels || format.channels == type.colors() ||
                    (type.colors() == 1 && format.channels == 3) ||
                    (type.colors() == 3 && format.channels == 1);
  if (!fits) {
    throw BadImage(fmt::format("it has {} channels, but the model takes {} (data.channels)",
                               type.colors(), format.channels));
  }
  if (format.reader_version == 1) wanted.type.no_data = -1;
  buffer.reshape(part.size, format.type());
  const Interval range = range_for(image, format);
  if (type.depth == Depth::u8) convert<uint8_t>(wanted, range, /*may_clip=*/true, buffer);
  if (type.depth == Depth::u16) convert<uint16_t>(wanted, range, /*may_clip=*/true, buffer);
  if (type.depth == Depth::f32)
    convert<float>(wanted, range, format.range || format.reader_version > 1, buffer);
  if (format.blends_alpha && type.has_alpha && type.channels != format.channels &&
      use_of_alpha(image) == AlphaUse::transparency) {
    (format.is_deep ? blend<float> : blend<uint8_t>)(wanted, background_for(image), buffer);
  }
  return buffer.view();
}

void copy_image(ImageView image, Image& output) {
  output.reshape(image.size, image.type);
  for (int y = 0; y < image.size.height; ++y)
    std::ranges::copy(image.row(y), output.row(y).begin());
}

void ycbcr_to_rgb(Image& image) {
  const auto to_byte = [](double value) {
    return static_cast<uint8_t>(std::clamp(value + 0.5, 0.0, 255.0));
  };
  for (int y = 0; y < image.view().size.height; ++y) {
    const std::span<uint8_t> row = image.row(y);
    for (size_t i = 0; i < row.size(); i += 3) {
      const double luma = row[i];
      const double blue = 1.772 * (row[i + 1] - 128);
      const double red = 1.402 * (row[i + 2] - 128);
      row[i] = to_byte(luma + red);
      row[i + 1] = to_byte(luma - (0.299 * red + 0.114 * blue) / 0.587);
      row[i + 2] = to_byte(luma + blue);
    }
  }
}

void orient(ImageView image, Orientation orientation, Image& output) {
  using enum Orientation;
  const auto is_any = [&](auto... these) { return ((orientation == these) || ...); };
  const size_t bytes = image.type.bytes();
  const uint8_t* first = image.pixels;
  auto across = static_cast<ptrdiff_t>(bytes);
  auto down = static_cast<ptrdiff_t>(image.stride);
  if (is_any(mirror, half_turn, transverse, anticlockwise)) {
    first += (image.size.width - 1) * across;
    across = -across;
  }
  if (is_any(half_turn, upside_down, clockwise, transverse)) {
    first += (image.size.height - 1) * down;
    down = -down;
  }
  Size size = image.size;
  if (orientation >= transpose) {
    std::swap(across, down);
    std::swap(size.height, size.width);
  }
  output.reshape(size, image.type);
  for (int y = 0; y < size.height; ++y) {
    const uint8_t* in = first + y * down;
    uint8_t* out = output.row(y).data();
    if (across == static_cast<ptrdiff_t>(bytes)) {
      std::memcpy(out, in, size.width * bytes);
    } else if (across == -3 && bytes == 3 && size.width > 2) {
      // Mirroring RGB is the common case, so it moves four bytes at a time. The first and last
      // pixels move three, since a fourth would lie outside the row.
      gather_row<3>(in, across, 3, 1, out);
      gather_row<4>(in - 3, across, 3, size.width - 2, out + 3);
      gather_row<3>(in + (size.width - 1) * across, across, 3, 1, out + 3 * (size.width - 1));
    } else if (bytes == 3) {
      gather_row<3>(in, across, 3, size.width, out);
    } else {
      gather_row<0>(in, across, bytes, size.width, out);
    }
  }
}

}  // namespace passl
