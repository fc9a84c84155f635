#pragma once

// The arithmetic of the optimisers and of moving averages for one element.

#include <cmath>
#include <cstdint>

#include "core/operations/updates.h"
#include "core/support/host_device.h"

namespace passl::arithmetic {

/// One step of op::SgdUpdate.
struct Sgd {
  float momentum;
  float weight_decay;
  float gradient_scale;
  float rate;

  PASSL_HOST_DEVICE void update(float gradient, float& weight, float& velocity) const {
    velocity = momentum * velocity + (gradient * gradient_scale + weight_decay * weight);
    weight -= rate * velocity;
  }
};

/// The device addresses of the inputs of op::SegmentUpdate that change from step to step.
struct StepInputs {
  const float* gradient_scale;
  const float* rate;
  const float* decay;
  const float* products;  // [segments, 3]
  const float* first_correction;
  const float* second_correction;
  const float* waiting_share;
};

/// The settings of an op::SegmentUpdate that all segments share, in a form that a kernel can take.
struct UpdateRule {
  op::SegmentUpdate::Rule rule;
  bool nesterov;
  float momentum;
  float first_share;   // 1 - momentum, subtracted in double to keep its digits
  float second_share;  // 1 - second_momentum, subtracted in double too
  float trust;
  float epsilon;
  StepInputs inputs;
};

/// The settings of one op::Segment, in a form that a kernel can take.
struct SegmentRule {
  int64_t index;
  bool is_adapted;
  bool waits;
  float rate_factor;
  float rate_offset;
  float decay_factor;
  float decay_offset;

  PASSL_HOST_DEVICE float rate(const UpdateRule& shared) const {
    const float whole = rate_factor * *shared.inputs.rate + rate_offset;
    return waits ? whole * *shared.inputs.waiting_share : whole;
  }
  PASSL_HOST_DEVICE float decay(const UpdateRule& shared) const {
    return decay_factor * *shared.inputs.decay + decay_offset;
  }
};

/// One step of SGD, LARS or LARC in one segment. The constructor folds the gradient's scale, the
/// decay and the trust ratio into two factors.
struct MomentumStep {
  PASSL_HOST_DEVICE MomentumStep(const UpdateRule& shared, const SegmentRule& segment)
      : momentum(shared.momentum),
        nesterov(shared.nesterov),
        gradient_factor(*shared.inputs.gradient_scale),
        weight_factor(segment.decay(shared)),
        rate(segment.rate(shared)) {
    const bool is_original = shared.rule == op::SegmentUpdate::original_lars;
    const bool is_clipped = shared.rule == op::SegmentUpdate::clipped_larc;
    const bool is_larc = is_clipped || shared.rule == op::SegmentUpdate::larc;
    const bool adds_norms = is_original || is_larc;
    float factor = 1;
    if (shared.rule != op::SegmentUpdate::sgd && segment.is_adapted) {
      const float* products = shared.inputs.products + 3 * segment.index;
      const float length = std::sqrt(products[2]);
      const float squares =
          gradient_factor * (gradient_factor * products[0] + 2 * weight_factor * products[1]) +
          weight_factor * weight_factor * products[2];
      const float step = adds_norms ? gradient_factor * std::sqrt(products[0]) +
                                          weight_factor * length + shared.epsilon
                                    : std::sqrt(squares);
      if (length > 0 && (adds_norms ? products[0] : squares) > 0) {
        factor = shared.trust * length / step;
        if (is_clipped) factor = factor < rate ? factor / rate : 1;
      }
      if (is_larc && products[0] == 0) factor = 0;
    }
    if (is_original) {
      factor *= rate;
      rate = 1;
    }
    gradient_factor *= factor;
    weight_factor *= factor;
  }

  PASSL_HOST_DEVICE void update(float gradient, float& weight, float& velocity) const {
    const float change = gradient * gradient_factor + weight_factor * weight;
    velocity = momentum * velocity + change;
    weight -= rate * (nesterov ? change + momentum * velocity : velocity);
  }

  float momentum;
  bool nesterov;
  float gradient_factor;
  float weight_factor;
  float rate;
};

/// One step of AdamW in one segment.
struct AdamStep {
  PASSL_HOST_DEVICE AdamStep(const UpdateRule& shared, const SegmentRule& segment)
      : first_share(shared.first_share),
        second_share(shared.second_share),
        epsilon(shared.epsilon),
        scale(*shared.inputs.gradient_scale),
        shrinkage(segment.rate(shared) * segment.decay(shared)),
        rate(segment.rate(shared) * *shared.inputs.first_correction),
        correction(*shared.inputs.second_correction) {}

  PASSL_HOST_DEVICE void update(float gradient, float& weight, float& first, float& second) const {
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

PASSL_HOST_DEVICE inline float moving_average(float average, float source, float weight) {
  return average + (source - average) * weight;
}

}  // namespace passl::arithmetic
