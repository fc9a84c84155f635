#include "models/draws/mixing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/graph/extents.h"
#include "core/operations/matrices.h"
#include "core/operations/standardize.h"

namespace passl {
namespace {

/// Jöhnk's method, which slows down as the parameter grows, draws from the Beta distribution.
constexpr double kLargestAlpha = 4;

double draw_beta(Random& random, double alpha) {
  while (true) {
    // These are logarithms, since the powers underflow when alpha is small.
    const double x = std::log(1 - random.uniform()) / alpha;
    const double y = std::log(1 - random.uniform()) / alpha;
    if (std::exp(x) + std::exp(y) <= 1) return 1 / (1 + std::exp(y - x));
  }
}

/// The partner's share of a pixel is the product of its row's factor and its column's.
struct Blend {
  Blend(Random& random, const Mixing& mixing, const Extents& view)
      : rows(view.height), columns(view.width) {
    const bool cuts = mixing.mixup == 0 || (mixing.cutmix > 0 && random.chance(0.5));
    const double share = draw_beta(random, cuts ? mixing.cutmix : mixing.mixup);
    if (!cuts) {
      std::ranges::fill(rows, share);
      std::ranges::fill(columns, 1);
      return;
    }
    for (std::vector<double>* axis : {&rows, &columns}) {
      const int64_t length = std::ssize(*axis);
      const auto half = static_cast<int64_t>(std::sqrt(share) * static_cast<double>(length) / 2);
      const int64_t centre = random.below(length);
      std::fill(axis->begin() + std::max<int64_t>(centre - half, 0),
                axis->begin() + std::min(centre + half, length), 1);
    }
  }

  double share() const {
    return std::reduce(rows.begin(), rows.end()) * std::reduce(columns.begin(), columns.end()) /
           static_cast<double>(rows.size() * columns.size());
  }

  std::vector<double> rows;
  std::vector<double> columns;
};

}  // namespace

Mixing::Mixing(Options& options)
    : mixup(options.number("mixup", {0, kLargestAlpha}, {0})),
      cutmix(options.number("cutmix", {0, kLargestAlpha}, {0})) {}

MixedBatch Mixing::operator()(Step& step) const {
  const Tensor pixels = step.view(0);
  const Extents view(pixels.type());
  const auto draw = [&](const Shape& each, auto part) {
    return step.draw("mixing", each,
                     [=, mixing = *this](Random& random, std::span<double> numbers) {
                       const Blend blend(random, mixing, view);
                       std::ranges::copy(std::invoke(part, blend), numbers.begin());
                     });
  };
  const Tensor rows = draw({view.height, 1}, &Blend::rows);
  const Tensor columns = draw({1, view.width}, &Blend::columns);
  const Tensor shares = draw({1}, [](const Blend& blend) { return std::array{blend.share()}; });

  // The sampler has shuffled the batch already, so a fixed reordering gives random partners.
  const op::Standardize unchanged{.mean = std::vector(view.channels, 0.0),
                                  .deviation = std::vector(view.channels, 1.0)};
  const Tensor own = standardize(pixels, unchanged, rows.dtype());
  const Tensor partners = standardize(regroup(pixels, 2), unchanged, rows.dtype());
  const Tensor weights =
      reshape(matmul(rows, columns, {.batched = true}), {view.count, view.height, view.width, 1});
  return {.images = own + (partners - own) * weights,
          .other_labels = regroup(step.labels(), 2),
          .shares = shares};
}

}  // namespace passl
