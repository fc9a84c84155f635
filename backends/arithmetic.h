#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "core/operations/operation.h"
#include "core/runtime/everywhere.h"
#include "core/operations/norm.h"
#include "core/operations/elementwise.h"
#include "core/operations/updates.h"

/// The fp32 arithmetic of one element, apart from any loop or device. Nothing here branches on data
/// other than by selecting, so loops over it vectorise. NaN always comes through, because the
/// step's "finite" flag depends on seeing it.
namespace passl::arithmetic {

PASSL_EVERYWHERE inline float at_least(float x, float floor) { return x < floor ? floor : x; }

/// e^x to within two units in the last place; 0 below e^-87 and infinite above e^88.
PASSL_EVERYWHERE inline float exponential(float x) {
  constexpr float kRounder = 0x1.8p23F;  // adding it leaves a whole number in the low bits
  const float shifted = x * 1.44269504F + kRounder;
  const float n = shifted - kRounder;
  const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;  // x - n ln 2, in two parts
  float series = 1.0F / 5040;
  series = series * r + 1.0F / 720;
  series = series * r + 1.0F / 120;
  series = series * r + 1.0F / 24;
  series = series * r + 1.0F / 6;
  series = series * r + 0.5F;
  series = series * r * r + r + 1;
  const float result =
      series * std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23U);
  const float bounded = x > 88 ? INFINITY : result;
  return x < -87 ? 0 : bounded;
}

PASSL_EVERYWHERE inline float unary(op::Unary::Function function, float x, float a, float b) {
  switch (function) {
    case op::Unary::affine: return a * x + b;
    case op::Unary::power: return std::pow(x, a);
    case op::Unary::exp: return exponential(x);
    case op::Unary::softplus: return at_least(x, 0) + std::log1p(exponential(-std::abs(x)));
    case op::Unary::sigmoid: return 1 / (1 + exponential(-x));
    case op::Unary::at_least: return at_least(x, a);
    case op::Unary::above: return x > a ? 1 : 0;
    case op::Unary::normal_cdf: return std::erfc(x * -0.70710678F) / 2;
    case op::Unary::is_finite: break;
  }
  return std::isfinite(x) ? 1 : 0;
}

PASSL_EVERYWHERE inline float binary(op::Binary::Function function, float a, float b) {
  if (function == op::Binary::multiply) return a * b;
  return function == op::Binary::add ? a + b : a - b;
}

PASSL_EVERYWHERE inline float inverse_deviation(float variance) {
  return 1 / std::sqrt(variance + static_cast<float>(op::kNormEpsilon));
}

/// Batch-norm before the residual and ReLU; `gain` is scale * inverse_deviation. Centring first
/// keeps the digits of a channel whose mean is far larger than its deviation.
PASSL_EVERYWHERE inline float normalize(float x, float mean, float gain, float shift) {
  return (x - mean) * gain + shift;
}

/// Batch-norm's input gradient from dz, the gradient before the ReLU. `dz_mean` is its mean over
/// the group, and `slope` the mean of dz * (x - mean) times inverse_deviation^2.
PASSL_EVERYWHERE inline float normalize_gradient(float dz, float x, float mean, float gain,
                                                 float dz_mean, float slope) {
  return (dz - dz_mean - (x - mean) * slope) * gain;
}

struct Sgd {
  float momentum;
  float weight_decay;
  float gradient_scale;
  float rate;

  PASSL_EVERYWHERE void update(float gradient, float& weight, float& velocity) const {
    velocity = momentum * velocity + (gradient * gradient_scale + weight_decay * weight);
    weight -= rate * velocity;
  }
};

/// op::SegmentUpdate's constants, and where its scalars are.
struct UpdateRule {
  op::SegmentUpdate::Rule rule;
  bool nesterov;
  float momentum;
  float first_share;  // 1 - momentum, taken in double
  float second_share;
  float trust;
  float epsilon;
  const float* gradient_scale;
  const float* rate;
  const float* decay;
  const float* products;
  const float* first_correction;
  const float* second_correction;
};

/// One parameter's settings.
struct SegmentRule {
  int64_t index;
  bool is_adapted;
  float rate_factor;
  float rate_offset;
  float decay_factor;
  float decay_offset;

  PASSL_EVERYWHERE float rate(const UpdateRule& all) const {
    return rate_factor * *all.rate + rate_offset;
  }
  PASSL_EVERYWHERE float decay(const UpdateRule& all) const {
    return decay_factor * *all.decay + decay_offset;
  }
};

/// The step of SGD or LARS in one segment.
struct MomentumStep {
  PASSL_EVERYWHERE MomentumStep(const UpdateRule& all, const SegmentRule& own)
      : momentum(all.momentum),
        nesterov(all.nesterov),
        of_gradient(*all.gradient_scale),
        of_weight(own.decay(all)),
        rate(own.rate(all)) {
    const bool is_original = all.rule == op::SegmentUpdate::original_lars;
    float factor = 1;
    if (all.rule != op::SegmentUpdate::sgd && own.is_adapted) {
      const float* products = all.products + 3 * own.index;
      const float length = std::sqrt(products[2]);
      const float squares =
          of_gradient * (of_gradient * products[0] + 2 * of_weight * products[1]) +
          of_weight * of_weight * products[2];
      const float step =
          is_original ? of_gradient * std::sqrt(products[0]) + of_weight * length + all.epsilon
                      : std::sqrt(squares);
      if (length > 0 && (is_original ? products[0] : squares) > 0)
        factor = all.trust * length / step;
    }
    if (is_original) {
      factor *= rate;
      rate = 1;
    }
    of_gradient *= factor;
    of_weight *= factor;
  }

  PASSL_EVERYWHERE void update(float gradient, float& weight, float& velocity) const {
    const float change = gradient * of_gradient + of_weight * weight;
    velocity = momentum * velocity + change;
    weight -= rate * (nesterov ? change + momentum * velocity : velocity);
  }

  float momentum;
  bool nesterov;
  float of_gradient;
  float of_weight;
  float rate;
};

struct AdamStep {
  PASSL_EVERYWHERE AdamStep(const UpdateRule& all, const SegmentRule& own)
      : first_share(all.first_share),
        second_share(all.second_share),
        epsilon(all.epsilon),
        scale(*all.gradient_scale),
        shrinkage(own.rate(all) * own.decay(all)),
        rate(own.rate(all) * *all.first_correction),
        correction(*all.second_correction) {}

  PASSL_EVERYWHERE void update(float gradient, float& weight, float& first, float& second) const {
    gradient *= scale;
    first += (gradient - first) * first_share;
    second += (gradient * gradient - second) * second_share;
    weight -= shrinkage * weight + rate * first / (std::sqrt(second * correction) + epsilon);
  }

  float first_share;
  float second_share;
  float epsilon;
  float scale;
  float shrinkage;
  float rate;
  float correction;
};

/// op::MergeGroups for one channel.
PASSL_EVERYWHERE inline void merge_groups(const float* pairs, const float* weights, int64_t pieces,
                                          int64_t channels, bool are_moments, int64_t c,
                                          float* pair, float* firsts, float* seconds) {
  float first = 0;
  float second = 0;
  for (int64_t i = 0; i < pieces; ++i) first += weights[i] * pairs[2 * i * channels + c];
  for (int64_t i = 0; i < pieces; ++i) {
    const float distance = are_moments ? pairs[2 * i * channels + c] - first : 0;
    second += weights[i] * (pairs[(2 * i + 1) * channels + c] + distance * distance);
  }
  pair[c] = firsts[c] = first;
  pair[channels + c] = seconds[c] = second;
}

PASSL_EVERYWHERE inline float moving_average(float average, float source, float weight) {
  return average + (source - average) * weight;
}

}  // namespace passl::arithmetic
