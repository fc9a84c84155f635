#pragma once

// The activations of op::Linear for one element.

#include "backends/arithmetic/scalar.h"
#include "core/operations/linear.h"

namespace passl::arithmetic {

/// Computes the standard normal distribution's integral up to x, to within 4e-7. It is
/// formula 7.1.26 of Abramowitz and Stegun. Unlike std::erfc, it vectorises.
PASSL_HOST_DEVICE inline float normal_integral(float x) {
  const float t = 1 / (1 + 0.3275911F * 0.70710678F * std::abs(x));
  float series = 1.061405429F / 2;
  series = series * t - 1.453152027F / 2;
  series = series * t + 1.421413741F / 2;
  series = series * t - 0.284496736F / 2;
  series = series * t + 0.254829592F / 2;
  const float tail = series * t * exponential(-0.5F * x * x);
  return x < 0 ? tail : 1 - tail;
}

PASSL_HOST_DEVICE inline float activate(op::Linear::Activation activation, float x) {
  switch (activation) {
    case op::Linear::gelu: return x * normal_integral(x);
    // (1 + tanh(u)) / 2 is the sigmoid of 2u.
    case op::Linear::tanh_gelu:
      return x / (1 + exponential(-1.59576912F * x * (1 + 0.044715F * x * x)));
    case op::Linear::quick_gelu: return x / (1 + exponential(-1.702F * x));
    case op::Linear::silu: return x / (1 + exponential(-x));
    case op::Linear::identity: break;
  }
  return x;
}

/// The derivative of `activate`.
PASSL_HOST_DEVICE inline float slope_of(op::Linear::Activation activation, float x) {
  if (activation == op::Linear::identity) return 1;
  if (activation == op::Linear::gelu)
    return normal_integral(x) + x * 0.39894228F * exponential(-0.5F * x * x);

  // The others are x times the sigmoid of some u. `growth` is x times the derivative of u.
  const bool is_cubic = activation == op::Linear::tanh_gelu;
  const float linear =
      x * (is_cubic ? 1.59576912F : (activation == op::Linear::quick_gelu ? 1.702F : 1));
  const float cubic = is_cubic ? linear * 0.044715F * x * x : 0;
  const float growth = linear + 3 * cubic;
  const float sigmoid = 1 / (1 + exponential(-linear - cubic));
  return sigmoid * (1 + growth * (1 - sigmoid));
}

}  // namespace passl::arithmetic
