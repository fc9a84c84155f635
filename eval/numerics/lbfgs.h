#pragma once

#include <functional>
#include <span>
#include <vector>

/// An L-BFGS minimiser that takes a preconditioner.
namespace passl {

struct Minimization {
  /// Returns the value at `x`, and writes the gradient.
  std::function<double(std::span<const double> x, std::span<double> gradient)> evaluate;
  /// Multiplies a vector in place by an estimate of the inverse Hessian. Its scale does not matter.
  std::function<void(std::span<double>)> precondition;
  /// The search stops when the next step is predicted to lower the value by less than this
  /// fraction.
  double tolerance = 1e-6;
  int max_iterations = 500;
};

struct Minimum {
  double value = 0;
  /// Whether the tolerance was met. If not, the iterations ran out or no step lowered the value.
  bool converged = false;
};

/// Minimises a smooth convex function by limited-memory BFGS with a backtracking line search. `x`
/// is both the starting point and the result.
Minimum minimize(const Minimization& problem, std::vector<double>& x);

}  // namespace passl
