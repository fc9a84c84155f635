// The reference definitions of batch-norm and its gradient.

#include "core/operations/norm.h"

#include <algorithm>
#include <cmath>

#include "backends/reference/operations.h"
#include "core/graph/extents.h"
#include "core/graph/groups.h"

namespace passl::reference {
namespace {

/// The elements that share statistics: one channel of one group.
struct Population {
  int64_t channel;
  int64_t first;  // indices run from `first` to `end`, `stride` apart
  int64_t end;
  int64_t stride;
  double count;
  int64_t mean_index;  // in `moments`
  int64_t variance_index;

  template <class Term>
  double sum(const Term& term) const {
    double total = 0;
    for (int64_t i = first; i < end; i += stride) total += term(i);
    return total;
  }
};

template <class Visit>
void for_each_population(const TensorType& x, int64_t group_count, const Visit& visit) {
  const Extents in(x);
  const Groups groups{in.count, group_count};
  for (int64_t g = 0; g < group_count; ++g) {
    for (int64_t c = 0; c < in.channels; ++c) {
      visit(Population{.channel = c,
                       .first = in.index(groups.begin(g), 0, 0, c),
                       .end = in.index(groups.begin(g + 1), 0, 0),
                       .stride = in.channels,
                       .count = static_cast<double>(groups.size(g) * in.pixels()),
                       .mean_index = 2 * g * in.channels + c,
                       .variance_index = (2 * g + 1) * in.channels + c});
    }
  }
}

double normalized(double x, double mean, double variance) {
  return (x - mean) / std::sqrt(variance + op::kNormEpsilon);
}

double or_zero(std::span<const double> optional, size_t i) {
  return optional.empty() ? 0 : optional[i];
}

double activated(double value, bool relu) { return relu && value < 0 ? 0 : value; }

}  // namespace

void run(const op::BatchNorm& op, const Call& call) {
  using Slot = op::BatchNorm;
  const auto x = call.in(Slot::x);
  const auto scale = call.in(Slot::scale);
  const auto shift = call.in(Slot::shift);
  const auto residual = call.in(Slot::residual);
  const auto y = call.out(Slot::y);
  const auto moments = call.out(Slot::moments);
  const auto batch_mean = call.out(Slot::mean);
  const auto batch_variance = call.out(Slot::variance);
  std::ranges::fill(batch_mean, 0);
  std::ranges::fill(batch_variance, 0);

  for_each_population(call.in_type(Slot::x), op.groups, [&](const Population& p) {
    const double mean = p.sum([&](int64_t i) { return x[i]; }) / p.count;
    const double squares = p.sum([&](int64_t i) { return (x[i] - mean) * (x[i] - mean); });
    const double variance = squares / p.count;
    moments[p.mean_index] = mean;
    moments[p.variance_index] = variance;
    batch_mean[p.channel] += mean / static_cast<double>(op.groups);
    batch_variance[p.channel] += squares / (p.count - 1) / static_cast<double>(op.groups);
    if (y.empty()) return;
    for (int64_t i = p.first; i < p.end; i += p.stride) {
      const double value = normalized(x[i], mean, variance) * scale[p.channel] + shift[p.channel];
      y[i] = activated(value + or_zero(residual, i), op.relu);
    }
  });
}

void run(const op::BatchNormGrad& op, const Call& call) {
  using Slot = op::BatchNormGrad;
  const auto x = call.in(Slot::x);
  const auto scale = call.in(Slot::scale);
  const auto shift = call.in(Slot::shift);
  const auto moments = call.in(Slot::moments);
  const auto y = call.in(Slot::y);
  const auto dy = call.in(Slot::dy);
  const auto more_dy = call.in(Slot::more_dy);
  const auto dx = call.out(Slot::dx);
  const auto dscale = call.out(Slot::dscale);
  const auto dshift = call.out(Slot::dshift);
  const auto dresidual = call.out(Slot::dresidual);
  std::ranges::fill(dscale, 0);
  std::ranges::fill(dshift, 0);

  for_each_population(call.in_type(Slot::x), op.norm.groups, [&](const Population& p) {
    const int64_t c = p.channel;
    const double variance = moments[p.variance_index];
    const auto x_hat = [&](int64_t i) { return normalized(x[i], moments[p.mean_index], variance); };
    const auto before_relu = [&](int64_t i) {
      const double output = y.empty() ? x_hat(i) * scale[c] + shift[c] : y[i];
      return op.norm.relu && output <= 0 ? 0 : dy[i] + or_zero(more_dy, i);
    };
    double mean = p.sum(before_relu) / p.count;
    double along_x_hat = p.sum([&](int64_t i) { return before_relu(i) * x_hat(i); }) / p.count;
    if (op.mode == Slot::apply) {
      mean = call.in(Slot::averages)[p.mean_index];
      along_x_hat = call.in(Slot::averages)[p.variance_index];
    } else {
      dshift[c] += mean * p.count;
      dscale[c] += along_x_hat * p.count;
    }
    if (op.mode == Slot::frozen) mean = along_x_hat = 0;
    if (op.mode == Slot::measure) {
      dx[p.mean_index] = mean;
      dx[p.variance_index] = along_x_hat;
    }
    for (int64_t i = p.first; i < p.end; i += p.stride) {
      const double dz = before_relu(i);
      if (op.mode != Slot::measure) {
        dx[i] = (dz - mean - x_hat(i) * along_x_hat) * scale[c] /
                std::sqrt(variance + op::kNormEpsilon);
      }
      if (!dresidual.empty()) dresidual[i] = dz;
    }
  });
}

void run(const op::FrozenNorm& op, const Call& call) {
  using Slot = op::FrozenNorm;
  const auto x = call.in(Slot::x);
  const auto scale = call.in(Slot::scale);
  const auto shift = call.in(Slot::shift);
  const auto residual = call.in(Slot::residual);
  const auto mean = call.in(Slot::mean);
  const auto variance = call.in(Slot::variance);
  const auto y = call.out();
  for_each_population(
      call.in_type(Slot::x), std::max<int64_t>(1, op.groups), [&](const Population& p) {
        const double given_variance = op.groups > 0 ? mean[p.variance_index] : variance[p.channel];
        for (int64_t i = p.first; i < p.end; i += p.stride) {
          const double value =
              normalized(x[i], mean[p.mean_index], given_variance) * scale[p.channel] +
              shift[p.channel];
          y[i] = activated(value + or_zero(residual, i), op.relu);
        }
      });
}

void run(const op::MergeGroups& op, const Call& call) {
  const auto pairs = call.in(0);
  const size_t channels = call.out(1).size();
  for (size_t c = 0; c < channels; ++c) {
    double first = 0;
    double second = 0;
    for (size_t i = 0; i < op.weights.size(); ++i)
      first += op.weights[i] * pairs[2 * i * channels + c];
    for (size_t i = 0; i < op.weights.size(); ++i) {
      const double distance = op.are_moments ? pairs[2 * i * channels + c] - first : 0;
      second += op.weights[i] * (pairs[(2 * i + 1) * channels + c] + distance * distance);
    }
    call.out(0)[c] = call.out(1)[c] = first;
    call.out(0)[channels + c] = call.out(2)[c] = second;
  }
}

}  // namespace passl::reference
