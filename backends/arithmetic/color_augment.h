#pragma once

// The arithmetic of op::ColorAugment for one pixel, which the CPU and CUDA kernels share.

#include "backends/arithmetic/scalar.h"
#include "core/operations/color_augment.h"
#include "core/runtime/color.h"

namespace passl::color_augment {

using color::Rgb;

/// One image's settings for op::ColorAugment::colors: kEdits pairs of an Edit and its amount.
struct Edits {
  const float* pairs;

  PASSL_HOST_DEVICE op::ColorAugment::Edit kind(int64_t i) const {
    return static_cast<op::ColorAugment::Edit>(pairs[2 * i]);
  }

  /// Returns the position of the contrast edit, or kEdits if there is none.
  PASSL_HOST_DEVICE int64_t contrast_at() const {
    int64_t i = 0;
    while (i < op::ColorAugment::kEdits && kind(i) != op::ColorAugment::contrast) ++i;
    return i;
  }

  /// Applies the first `count` edits. `gray` is the image's mean luma just before the contrast
  /// edit.
  PASSL_HOST_DEVICE Rgb apply(Rgb c, int64_t count, float gray) const {
    for (int64_t i = 0; i < count; ++i) {
      const float amount = pairs[2 * i + 1];
      const auto inverted = [=](float value) { return value >= amount ? 255 - value : value; };
      switch (kind(i)) {
        case op::ColorAugment::brightness: c = color::scale_about(c, 0, amount, 255); break;
        case op::ColorAugment::contrast: c = color::scale_about(c, gray, amount, 255); break;
        case op::ColorAugment::saturation:
          c = color::scale_about(c, color::luma(c), amount, 255);
          break;
        case op::ColorAugment::hue: c = color::turn_hue(c, amount); break;
        case op::ColorAugment::solarize: c = {inverted(c.r), inverted(c.g), inverted(c.b)}; break;
        case op::ColorAugment::none: break;
      }
    }
    return c;
  }
};

template <class T>
PASSL_HOST_DEVICE Rgb load(const T* pixels, int64_t pixel) {
  const T* at = pixels + 3 * pixel;
  return {static_cast<float>(at[0]), static_cast<float>(at[1]), static_cast<float>(at[2])};
}

/// Stores a pixel whose values are within [0, 255]. They are rounded if T is an integer type.
template <class T>
PASSL_HOST_DEVICE void store(T* pixels, int64_t pixel, Rgb c) {
  constexpr float kHalf = std::is_integral_v<T> ? 0.5F : 0;
  T* at = pixels + 3 * pixel;
  at[0] = static_cast<T>(c.r + kHalf);
  at[1] = static_cast<T>(c.g + kHalf);
  at[2] = static_cast<T>(c.b + kHalf);
}

/// Blurs one pixel along one axis. On that axis the pixel is at position `place` of `length`, and
/// its neighbours are `stride` pixels away. `gaussian` holds the deviation and the radius.
template <class T>
PASSL_HOST_DEVICE Rgb blurred(const T* pixels, int64_t pixel, int place, int length, int64_t stride,
                              const float* gaussian) {
  const int radius = length > 1 ? static_cast<int>(gaussian[1]) : 0;
  if (radius == 0) return load(pixels, pixel);
  const auto neighbor = [&](int at) {
    while (at < 0 || at >= length) at = at < 0 ? -at : 2 * (length - 1) - at;
    return load(pixels, pixel + (at - place) * stride);
  };
  // Tap t weighs base^(t^2), which is base^(2t - 1) times the weight before it.
  const float base = arithmetic::exponential(-0.5F / (gaussian[0] * gaussian[0]));
  float ratio = base;
  float weight = 1;
  float total = 1;
  Rgb sum = load(pixels, pixel);
  for (int tap = 1; tap <= radius; ++tap) {
    weight *= ratio;
    ratio *= base * base;
    const Rgb a = neighbor(place - tap);
    const Rgb b = neighbor(place + tap);
    sum = {sum.r + weight * (a.r + b.r), sum.g + weight * (a.g + b.g),
           sum.b + weight * (a.b + b.b)};
    total += 2 * weight;
  }
  return {sum.r / total, sum.g / total, sum.b / total};
}

}  // namespace passl::color_augment
