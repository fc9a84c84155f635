// The reference definition of op::ColorAugment.

#include "core/operations/color_augment.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "backends/reference/operations.h"
#include "core/graph/extents.h"

namespace passl::reference {
namespace {

using Pixel = std::array<double, 3>;
using Picture = std::vector<Pixel>;

double luma(const Pixel& c) { return 0.299 * c[0] + 0.587 * c[1] + 0.114 * c[2]; }

/// Rotates the hue by converting to HSV and back. Inside, the hue is measured in sixths of a turn.
Pixel turned(const Pixel& c, double turns) {
  const double value = std::ranges::max(c);
  const double chroma = value - std::ranges::min(c);
  if (chroma == 0) return c;
  const auto top = std::ranges::max_element(c) - c.begin();
  const double hue =
      static_cast<double>(2 * top) + (c[(top + 1) % 3] - c[(top + 2) % 3]) / chroma + 6 * turns;
  const auto level = [&](double start) {
    const double k = std::fmod(start + hue + 12, 6);
    return value - chroma * std::clamp(std::min(k, 4 - k), 0.0, 1.0);
  };
  return {level(5), level(3), level(1)};
}

void edit(Picture& picture, op::ColorAugment::Edit kind, double amount) {
  double mean = 0;
  for (const Pixel& c : picture) mean += luma(c) / static_cast<double>(picture.size());
  for (Pixel& c : picture) {
    const double pivot = kind == op::ColorAugment::contrast
                             ? mean
                             : (kind == op::ColorAugment::saturation ? luma(c) : 0);
    if (kind == op::ColorAugment::hue) {
      c = turned(c, amount);
    } else if (kind == op::ColorAugment::solarize) {
      for (double& value : c) value = value >= amount ? 255 - value : value;
    } else if (kind != op::ColorAugment::none) {
      for (double& value : c) value = std::clamp(pivot + (value - pivot) * amount, 0.0, 255.0);
    }
  }
}

int64_t reflected(int64_t place, int64_t length) {
  if (length == 1) return 0;
  const int64_t folded = std::abs(place) % (2 * length - 2);
  return folded < length ? folded : 2 * length - 2 - folded;
}

Picture blurred(const Picture& picture, const Extents& sizes, double deviation, int64_t radius) {
  Picture result(picture.size());
  for (int64_t i = 0; i < sizes.pixels(); ++i) {
    double total = 0;
    for (int64_t down = -radius; down <= radius; ++down) {
      for (int64_t across = -radius; across <= radius; ++across) {
        const double weight = std::exp(-static_cast<double>(down * down + across * across) /
                                       (2 * deviation * deviation));
        const Pixel& c = picture[reflected(i / sizes.width + down, sizes.height) * sizes.width +
                                 reflected(i % sizes.width + across, sizes.width)];
        for (size_t k = 0; k < 3; ++k) result[i][k] += weight * c[k];
        total += weight;
      }
    }
    for (double& value : result[i]) value /= total;
  }
  return result;
}

}  // namespace

void run(const op::ColorAugment& op, const Call& call) {
  const Extents sizes(call.in_type(0));
  for (int64_t image = 0; image < sizes.count; ++image) {
    const auto settings = call.in(1).subspan(image * call.in_type(1).columns() + op.column);
    const int64_t start = sizes.index(image, 0, 0);
    Picture picture(sizes.pixels());
    for (int64_t i = 0; i < 3 * sizes.pixels(); ++i)
      picture[i / 3][i % 3] = call.in<uint8_t>(0)[start + i];
    if (op.kind == op::ColorAugment::colors) {
      for (int64_t i = 0; i < op::ColorAugment::kEdits; ++i)
        edit(picture, static_cast<op::ColorAugment::Edit>(settings[2 * i]), settings[2 * i + 1]);
    } else if (settings[1] > 0) {
      picture = blurred(picture, sizes, settings[0], static_cast<int64_t>(settings[1]));
    }
    for (int64_t i = 0; i < 3 * sizes.pixels(); ++i)
      call.out<uint8_t>()[start + i] = std::lround(picture[i / 3][i % 3]);
  }
}

}  // namespace passl::reference
