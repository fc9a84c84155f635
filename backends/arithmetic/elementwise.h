#pragma once

// The arithmetic of op::Unary and op::Binary for one element.

#include <cmath>

#include "backends/arithmetic/scalar.h"
#include "core/operations/elementwise.h"

namespace passl::arithmetic {

PASSL_HOST_DEVICE inline float unary(op::Unary::Function function, float x, float a, float b) {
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

PASSL_HOST_DEVICE inline float binary(op::Binary::Function function, float a, float b) {
  if (function == op::Binary::multiply) return a * b;
  return function == op::Binary::add ? a + b : a - b;
}

}  // namespace passl::arithmetic
