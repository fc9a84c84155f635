// Resizes as Pillow does, with a separable filter that widens as the image shrinks, first across
// and then down. Bytes use fixed-point weights, which also makes the result the same on every
// processor.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "data/augment/geometry.h"
#include "data/codecs/pixels.h"

namespace passl {
namespace {

constexpr int kFractionBits = 22;
constexpr int32_t kHalf = 1 << (kFractionBits - 1);

double filter_weight(Interpolation interpolation, double distance) {
  const double x = std::abs(distance);
  if (interpolation == Interpolation::bilinear) return std::max(0.0, 1 - x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;  // Keys' cubic with a = -0.5
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

/// The filter along one axis. Output position i is the sum of `counts[i]` inputs from `firsts[i]`
/// on, each multiplied by its weight.
template <class Weight>
struct Taps {
  /// Computes the weights for resizing `from` positions to `to`, but only for the `count` outputs
  /// that begin at `start`.
  void plan(int from, int to, int start, int count, Interpolation interpolation) {
    const double step = static_cast<double>(from) / to;
    const double stretch = std::max(step, 1.0);  // widening the filter is what antialiases
    const double reach = stretch * (interpolation == Interpolation::bilinear ? 1 : 2);
    pitch = 2 * static_cast<int>(std::ceil(reach)) + 2;
    firsts.resize(count);
    counts.resize(count);
    weights.assign(static_cast<size_t>(count) * pitch, 0);
    exact.resize(pitch);
    for (int i = 0; i < count; ++i) {
      const double center = (start + i + 0.5) * step;
      firsts[i] = std::max(0, static_cast<int>(std::floor(center - reach + 0.5)));
      counts[i] = std::min(from, static_cast<int>(std::floor(center + reach + 0.5))) - firsts[i];
      double total = 0;
      for (int k = 0; k < counts[i]; ++k) {
        exact[k] = filter_weight(interpolation, (firsts[i] + k - center + 0.5) * (1 / stretch));
        total += exact[k];
      }
      for (int k = 0; k < counts[i]; ++k) {
        const double weight = exact[k] / total;
        weights[static_cast<size_t>(i) * pitch + k] = static_cast<Weight>(
            std::is_integral_v<Weight> ? weight * (1 << kFractionBits) + (weight < 0 ? -0.5 : 0.5)
                                       : weight);
      }
    }
  }

  const Weight* of(int i) const { return &weights[static_cast<size_t>(i) * pitch]; }

  int pitch = 0;  // the weights stored for each output: an even number, padded with zeros
  std::vector<int> firsts;
  std::vector<int> counts;
  std::vector<Weight> weights;
  std::vector<double> exact;
};

template <class T>
using WeightOf = std::conditional_t<std::is_integral_v<T>, int32_t, float>;

/// Computes one output value from inputs that lie `step` values apart.
template <class T>
T weighted(const T* in, size_t step, const WeightOf<T>* weights, int count) {
  WeightOf<T> sum = std::is_integral_v<T> ? kHalf : 0;
  for (int k = 0; k < count; ++k) sum += in[k * step] * weights[k];
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(std::clamp(sum >> kFractionBits, 0, 255));
  } else {
    return sum;
  }
}

#ifdef __x86_64__
// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vectors' attributes

/// Resizes the width of an RGB image, four rows at a time and with two taps in each vector. It
/// stops at the first column where reading eight bytes or writing four could leave the row, and
/// returns the number of columns done.
[[gnu::target("avx2")]] int resize_rgb_rows(ImageView image, const Taps<int32_t>& taps,
                                            Image& output) {
  const int width = output.view().size.width;
  int columns = 0;
  while (columns < width - 1 &&
         taps.firsts[columns] + taps.counts[columns] + 2 <= image.size.width) {
    ++columns;
  }
  const __m256i spread = _mm256_setr_epi32(-256, -255, -254, -1, -253, -252, -251, -1);
  const __m256i halves = _mm256_setr_epi32(0, 0, 0, 0, 1, 1, 1, 1);
  for (int top = 0; top < image.size.height; top += 4) {
    const uint8_t* in[4];
    uint8_t* out[4];
    for (int r = 0; r < 4; ++r) {
      const int y = std::min(top + r, image.size.height - 1);
      in[r] = image.row(y).data();
      out[r] = output.row(y).data();
    }
    const int* const firsts = taps.firsts.data();
    const int* const counts = taps.counts.data();
    const int32_t* weights = taps.weights.data();
    for (int x = 0, pitch = taps.pitch; x < columns; ++x, weights += pitch) {
      __m256i sums[4] = {};
      for (int k = 0, at = 3 * firsts[x], count = counts[x]; k < count; k += 2, at += 6) {
        const __m256i pair = _mm256_permutevar8x32_epi32(
            _mm256_castsi128_si256(_mm_loadu_si64(weights + k)), halves);
        for (int r = 0; r < 4; ++r) {
          const __m256i pixels =
              _mm256_shuffle_epi8(_mm256_broadcastq_epi64(_mm_loadu_si64(in[r] + at)), spread);
          sums[r] = _mm256_add_epi32(sums[r], _mm256_mullo_epi32(pixels, pair));
        }
      }
      for (int r = 0; r < 4; r += 2) {
        const __m256i both = _mm256_add_epi32(_mm256_permute2x128_si256(sums[r], sums[r + 1], 0x21),
                                              _mm256_blend_epi32(sums[r], sums[r + 1], 0xF0));
        sums[r] =
            _mm256_srai_epi32(_mm256_add_epi32(both, _mm256_set1_epi32(kHalf)), kFractionBits);
      }
      const __m256i words = _mm256_packs_epi32(sums[0], sums[2]);
      const __m256i bytes = _mm256_packus_epi16(words, words);
      const int pixels[4] = {_mm256_extract_epi32(bytes, 0), _mm256_extract_epi32(bytes, 4),
                             _mm256_extract_epi32(bytes, 1), _mm256_extract_epi32(bytes, 5)};
      for (int r = 0; r < 4; ++r) std::memcpy(out[r] + 3 * x, &pixels[r], 4);
    }
  }
  return columns;
}

/// Computes one output row from `count` input rows, 32 bytes at a time. Returns the number of bytes
/// done.
[[gnu::target("avx2")]] size_t blend_rows(const uint8_t* in, size_t stride, const int32_t* weights,
                                          int count, std::span<uint8_t> out) {
  size_t i = 0;
  for (; i + 32 <= out.size(); i += 32) {
    __m256i sums[4];
    for (__m256i& sum : sums) sum = _mm256_set1_epi32(kHalf);
    for (int k = 0; k < count; ++k) {
      const __m256i weight = _mm256_set1_epi32(weights[k]);
      for (int part = 0; part < 4; ++part) {
        const __m256i values = _mm256_cvtepu8_epi32(_mm_loadu_si64(in + k * stride + i + 8 * part));
        sums[part] = _mm256_add_epi32(sums[part], _mm256_mullo_epi32(values, weight));
      }
    }
    for (__m256i& sum : sums) sum = _mm256_srai_epi32(sum, kFractionBits);
    const __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(sums[0], sums[1]),
                                              _mm256_packs_epi32(sums[2], sums[3]));
    _mm256_storeu_si256(
        reinterpret_cast<__m256i*>(&out[i]),
        _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }
  return i;
}

// NOLINTEND(modernize-avoid-c-arrays)
#endif

template <class T>
void resize_width(ImageView image, const Taps<WeightOf<T>>& taps, Image& output) {
  const int channels = image.type.channels;
  const int width = static_cast<int>(taps.firsts.size());
  output.reshape({image.size.height, width}, image.type);
  int done = 0;
#ifdef __x86_64__
  if constexpr (std::is_integral_v<T>) {
    if (channels == 3 && __builtin_cpu_supports("avx2"))
      done = resize_rgb_rows(image, taps, output);
  }
#endif
  for (int y = 0; y < image.size.height; ++y) {
    const T* in = image.row<T>(y).data();
    T* out = output.row<T>(y).data();
    for (int x = done; x < width; ++x) {
      for (int c = 0; c < channels; ++c) {
        out[x * channels + c] =
            weighted(in + taps.firsts[x] * channels + c, channels, taps.of(x), taps.counts[x]);
      }
    }
  }
}

template <class T>
void resize_height(ImageView image, const Taps<WeightOf<T>>& taps, Image& output) {
  const int height = static_cast<int>(taps.firsts.size());
  output.reshape({height, image.size.width}, image.type);
  for (int y = 0; y < height; ++y) {
    const T* in = image.row<T>(taps.firsts[y]).data();
    const size_t step = image.stride / sizeof(T);
    const std::span<T> out = output.row<T>(y);
    if constexpr (std::is_integral_v<T>) {
      size_t done = 0;
#ifdef __x86_64__
      if (__builtin_cpu_supports("avx2"))
        done = blend_rows(in, step, taps.of(y), taps.counts[y], out);
#endif
      for (size_t i = done; i < out.size(); ++i) {
        out[i] = weighted(in + i, step, taps.of(y), taps.counts[y]);
      }
    } else {
      std::ranges::fill(out, 0);
      for (int k = 0; k < taps.counts[y]; ++k) {
        const float weight = taps.of(y)[k];
        for (size_t i = 0; i < out.size(); ++i) out[i] += in[k * step + i] * weight;
      }
    }
  }
}

template <class T>
void resize_as(ImageView image, Size size, Box part, Interpolation interpolation, Image& output) {
  struct Scratch {
    Taps<WeightOf<T>> across;
    Taps<WeightOf<T>> down;
    Image narrowed;
  };
  // In a shared library, each use of a thread_local is a call. On the heap, it takes only one.
  thread_local const auto scratch = std::make_unique<Scratch>();
  auto& [across, down, narrowed] = *scratch;
  down.plan(image.size.height, size.height, part.top, part.size.height, interpolation);
  const int top = down.firsts.front();
  image = image.crop({top, 0, {down.firsts.back() + down.counts.back() - top, image.size.width}});
  for (int& first : down.firsts) first -= top;
  if (image.size.width == size.width) {
    image = image.crop({0, part.left, {image.size.height, part.size.width}});
  } else {
    across.plan(image.size.width, size.width, part.left, part.size.width, interpolation);
    resize_width<T>(image, across, narrowed);
    image = narrowed.view();
  }
  resize_height<T>(image, down, output);
}

}  // namespace

void resize(ImageView image, Size size, Box part, Interpolation interpolation, Image& output) {
  if (image.size == size) return copy_image(image.crop(part), output);
  if (image.type.depth == Depth::u8)
    return resize_as<uint8_t>(image, size, part, interpolation, output);
  if (image.type.depth == Depth::f32)
    return resize_as<float>(image, size, part, interpolation, output);
  // Only a pack with a size cap resizes 16-bit values. They go through floats, so that missing
  // values can spread as NaN.
  Image wide;
  Image resized;
  wide.reshape(image.size, {image.type.channels, Depth::f32});
  for (int y = 0; y < image.size.height; ++y) {
    std::ranges::transform(image.row<uint16_t>(y), wide.row<float>(y).begin(), [&](uint16_t value) {
      return value == image.type.no_data ? NAN : static_cast<float>(value) / 65535;
    });
  }
  resize_as<float>(wide.view(), size, part, interpolation, resized);
  output.reshape(part.size, image.type);
  for (int y = 0; y < part.size.height; ++y) {
    std::ranges::transform(
        resized.row<float>(y), output.row<uint16_t>(y).begin(), [&](float value) {
          return std::isnan(value) ? image.type.no_data
                                   : std::lrint(65535 * std::clamp(value, 0.0F, 1.0F));
        });
  }
}

}  // namespace passl
