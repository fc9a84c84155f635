#include "data/augment/color.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "core/runtime/color.h"
#include "data/augment/vectorized.h"

namespace passl {
namespace {

using color::Rgb;
using Adjustments = std::span<const Adjustment>;

float white_of(PixelType type) { return type.depth == Depth::u8 ? 255 : 1; }

/// The value is within [0, 255], so adding a half and truncating rounds it.
uint8_t to_byte(float value) {
  return static_cast<int>(value + 0.5F);  // NOLINT(bugprone-incorrect-roundings)
}

// Each row is converted to planar floats, [channels, n] for a width of n, so that the loops
// vectorise. It then goes through as many adjustments as it can while it is in the L1 cache.

PASSL_VECTORIZED void split_rgb(const uint8_t* __restrict in, size_t n, float* __restrict planes) {
  for (size_t i = 0; i < n; ++i) {
    for (size_t c = 0; c < 3; ++c) planes[c * n + i] = in[3 * i + c];
  }
}

PASSL_VECTORIZED void join_rgb(const float* __restrict planes, size_t n, uint8_t* __restrict out) {
#pragma omp simd
  for (size_t i = 0; i < n; ++i) {
    out[3 * i] = to_byte(planes[i]);
    out[3 * i + 1] = to_byte(planes[n + i]);
    out[3 * i + 2] = to_byte(planes[2 * n + i]);
  }
}

void split(ImageView image, int y, float* planes) {
  const size_t n = image.size.width;
  const size_t channels = image.type.channels;
  if (image.type == PixelType{}) return split_rgb(image.row(y).data(), n, planes);
  for (size_t i = 0; i < n * channels; ++i) {
    planes[i % channels * n + i / channels] = image.type.depth == Depth::u8
                                                  ? static_cast<float>(image.row(y)[i])
                                                  : image.row<float>(y)[i];
  }
}

void interleave(const float* planes, int y, Image& output) {
  const PixelType type = output.view().type;
  const size_t n = output.view().size.width;
  const size_t channels = type.channels;
  if (type == PixelType{}) return join_rgb(planes, n, output.row(y).data());
  for (size_t i = 0; i < n * channels; ++i) {
    const float value = planes[i % channels * n + i / channels];
    if (type.depth == Depth::u8) {
      output.row(y)[i] = to_byte(value);
    } else {
      output.row<float>(y)[i] = value;
    }
  }
}

template <class Change>
void for_each_rgb(float* planes, size_t n, Change change) {
#pragma omp simd
  for (size_t i = 0; i < n; ++i) {
    const Rgb c = change({planes[i], planes[n + i], planes[2 * n + i]});
    planes[i] = c.r;
    planes[n + i] = c.g;
    planes[2 * n + i] = c.b;
  }
}

/// Returns the grey of pixel `i`: the luma of three channels, or the mean of any other number.
float gray_at(const float* planes, size_t n, size_t channels, size_t i) {
  if (channels == 3) return color::luma({planes[i], planes[n + i], planes[2 * n + i]});
  float total = 0;
  for (size_t c = 0; c < channels; ++c) total += planes[c * n + i];
  return total / static_cast<float>(channels);
}

/// Applies the adjustments to one row. `mean_gray` is the mean grey of the whole image just before
/// the contrast adjustment, if there is one.
PASSL_VECTORIZED void adjust_row(float* planes, size_t n, size_t channels, Adjustments adjustments,
                                 float mean_gray, float white) {
  for (const Adjustment adjustment : adjustments) {
    const float amount = adjustment.amount;
    if (adjustment.kind == Adjustment::hue) {
      if (channels == 3) for_each_rgb(planes, n, [=](Rgb c) { return color::turn_hue(c, amount); });
    } else if (adjustment.kind != Adjustment::saturation) {
      const float gray = adjustment.kind == Adjustment::contrast ? mean_gray : 0;
      for (size_t i = 0; i < n * channels; ++i) {
        planes[i] = color::scale_about(planes[i], gray, amount, white);
      }
    } else if (channels == 3) {
      for_each_rgb(planes, n,
                   [=](Rgb c) { return color::scale_about(c, color::luma(c), amount, white); });
    } else {
      for (size_t i = 0; i < n; ++i) {
        const float gray = gray_at(planes, n, channels, i);
        for (size_t at = i; at < n * channels; at += n) {
          planes[at] = color::scale_about(planes[at], gray, amount, white);
        }
      }
    }
  }
}

/// Adds each pixel's grey to its column's total. Summing by column keeps the order of the additions
/// the same for any vector width.
PASSL_VECTORIZED void add_grays(const float* planes, size_t n, size_t channels,
                                float* __restrict totals) {
  if (channels == 3) {
    for (size_t i = 0; i < n; ++i) totals[i] += gray_at(planes, n, 3, i);
  } else {
    for (size_t i = 0; i < n; ++i) totals[i] += gray_at(planes, n, channels, i);
  }
}

PASSL_VECTORIZED void adjust_row_as_byol(float* planes, size_t n, Adjustment adjustment,
                                         std::span<const float> means, float white) {
  const float amount = adjustment.amount;
  if (adjustment.kind == Adjustment::hue || adjustment.kind == Adjustment::saturation) {
    if (means.size() != 3) return;
    if (adjustment.kind == Adjustment::hue)
      return for_each_rgb(planes, n, [=](Rgb c) { return color::turn_hue(c, amount); });
    return for_each_rgb(planes, n, [=](Rgb c) { return color::scale_saturation(c, amount); });
  }
  const bool adds = adjustment.kind == Adjustment::brightness;
  const float offset = adds ? (amount - 1) * white : 0;
  const float factor = adds ? 1 : amount;
  for (size_t c = 0; c < means.size(); ++c) {
    const float mean = means[c];
    for (size_t i = c * n; i < (c + 1) * n; ++i)
      planes[i] = color::scale_about(planes[i] + offset, mean, factor, white);
  }
}

PASSL_VECTORIZED void gray_rgb(const uint8_t* __restrict in, size_t n, uint8_t* __restrict out) {
  for (size_t x = 0; x < 3 * n; x += 3) {
    // Weights of 16 bits give Pillow's rounding. OpenCV uses 15 bits, and sometimes differs by a
    // level.
    const unsigned scaled = 19595U * in[x] + 38470U * in[x + 1] + 7471U * in[x + 2];
    out[x] = out[x + 1] = out[x + 2] = (scaled + 0x8000U) >> 16U;
  }
}

}  // namespace

// A contrast needs the mean of the whole image, so each one begins a new pass over the rows.
void adjust_colors(ImageView image, Adjustments adjustments, Image& output) {
  thread_local std::vector<float> rows;
  thread_local std::vector<float> gray_totals;
  const size_t n = image.size.width;
  const size_t channels = image.type.channels;
  rows.resize(std::max(rows.size(), image.size.height * n * channels));
  output.reshape(image.size, image.type);
  float mean_gray = 0;
  for (bool is_first = true, is_last = false; !is_last; is_first = false) {
    const auto end = std::ranges::find(adjustments.subspan(is_first ? 0 : 1), Adjustment::contrast,
                                       &Adjustment::kind);
    const Adjustments now = adjustments.first(std::to_address(end) - adjustments.data());
    adjustments = adjustments.subspan(now.size());
    is_last = adjustments.empty();
    gray_totals.assign(n, 0);
    // In a shared library, each use of a thread_local is a call, so the loop uses pointers.
    float* const first_row = rows.data();
    float* const totals = gray_totals.data();
    for (int y = 0; y < image.size.height; ++y) {
      float* planes = first_row + (is_first && is_last ? 0 : y * n * channels);
      if (is_first) split(image, y, planes);
      adjust_row(planes, n, channels, now, mean_gray, white_of(image.type));
      is_last ? interleave(planes, y, output) : add_grays(planes, n, channels, totals);
    }
    mean_gray = static_cast<float>(std::accumulate(gray_totals.begin(), gray_totals.end(), 0.0) /
                                   static_cast<double>(n * image.size.height));
  }
}

void adjust_colors_as_byol(ImageView image, Adjustments adjustments, Image& output) {
  thread_local std::vector<float> rows;
  thread_local std::vector<float> means;
  const size_t n = image.size.width;
  const size_t channels = image.type.channels;
  const int height = image.size.height;
  rows.resize(height * n * channels);
  const auto row = [&](int y) { return &rows[y * n * channels]; };
  for (int y = 0; y < height; ++y) split(image, y, row(y));
  for (const Adjustment adjustment : adjustments) {
    means.assign(channels, 0);
    for (size_t run = 0; adjustment.kind == Adjustment::contrast && run < height * channels;
         ++run) {
      means[run % channels] +=
          std::reduce(&rows[run * n], &rows[run * n] + n) / static_cast<float>(height * n);
    }
    for (int y = 0; y < height; ++y)
      adjust_row_as_byol(row(y), n, adjustment, means, white_of(image.type));
  }
  output.reshape(image.size, image.type);
  for (int y = 0; y < height; ++y) interleave(row(y), y, output);
}

void to_gray(ImageView image, Image& output) {
  if (image.type != PixelType{}) {
    return adjust_colors(image, std::array{Adjustment{Adjustment::saturation, 0}}, output);
  }
  output.reshape(image.size);
  for (int y = 0; y < image.size.height; ++y) {
    gray_rgb(image.row(y).data(), image.size.width, output.row(y).data());
  }
}

void solarize(ImageView image, int threshold, Image& output) {
  output.reshape(image.size, image.type);
  for (int y = 0; y < image.size.height; ++y) {
    if (image.type.depth == Depth::u8) {
      std::ranges::transform(image.row(y), output.row(y).begin(),
                             [=](uint8_t v) { return v >= threshold ? 255 - v : v; });
    } else {
      std::ranges::transform(image.row<float>(y), output.row<float>(y).begin(),
                             [limit = static_cast<float>(threshold) / 255](float v) {
                               return v >= limit ? 1 - v : v;
                             });
    }
  }
}

}  // namespace passl
