#pragma once

#include <functional>
#include <span>
#include <vector>

namespace passl {

struct Minimization {
  /// Returns the value at `x`, and writes the gradient.
  std::function<double(std::span<const double> x, std::span<double> gradient)> evaluate;
  /// Multiplies a vector by a guess at the inverse Hessian, up to scale.
  std::function<void(std::span<double>)> precondition;
  /// Stop once a step promises to lower the value by less than this share of it.
  double tolerance = 1e-6;
  int max_iterations = 500;
};

/// Limited-memory BFGS with backtracking, for smooth convex functions. `x` is the start and the
/// result.
void minimize(const Minimization& problem, std::vector<double>& x);

}  // namespace passl
