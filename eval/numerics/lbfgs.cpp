#include "eval/numerics/lbfgs.h"

#include <cmath>
#include <deque>
#include <utility>

#include "core/support/interruption.h"
#include "eval/numerics/linear_algebra.h"

namespace passl {
namespace {

using Vector = std::vector<double>;

constexpr size_t kHistory = 16;
constexpr int kBacktracks = 12;

struct Correction {
  Vector step;
  Vector gradient_change;
  double curvature;  // their dot product
};

/// The inverse Hessian that the history implies, times `vector` (Nocedal, 1980).
Vector apply_inverse(const Minimization& problem, const std::deque<Correction>& history,
                     Vector vector) {
  Vector shares(history.size());
  for (size_t i = history.size(); i-- > 0;) {
    shares[i] = dot(history[i].step, vector) / history[i].curvature;
    add_scaled(vector, -shares[i], history[i].gradient_change);
  }
  problem.precondition(vector);
  if (!history.empty()) {
    Vector change = history.back().gradient_change;
    problem.precondition(change);
    const double scale = history.back().curvature / dot(change, history.back().gradient_change);
    for (double& value : vector) value *= scale;
  }
  for (size_t i = 0; i < history.size(); ++i) {
    const double seen = dot(history[i].gradient_change, vector) / history[i].curvature;
    add_scaled(vector, shares[i] - seen, history[i].step);
  }
  return vector;
}

Vector difference(Vector a, const Vector& b) {
  add_scaled(a, -1, b);
  return a;
}

}  // namespace

void minimize(const Minimization& problem, Vector& x) {
  Vector gradient(x.size());
  double value = problem.evaluate(x, gradient);
  std::deque<Correction> history;
  for (int iteration = 0; iteration < problem.max_iterations; ++iteration) {
    Interruption::check();
    const Vector uphill = apply_inverse(problem, history, gradient);
    const double promise = dot(uphill, gradient);
    // Without history the scale of the promise is unknown, so the first step is always tried.
    if (promise <= (history.empty() ? 0 : problem.tolerance * std::abs(value))) return;

    Vector next;
    Vector next_gradient(x.size());
    double length = 1;
    for (int backtrack = 0;; ++backtrack, length /= 3) {
      if (backtrack == kBacktracks) return;  // rounding now hides any further gain
      next = x;
      add_scaled(next, -length, uphill);
      const double next_value = problem.evaluate(next, next_gradient);
      if (next_value < value - 1e-4 * length * promise) {
        value = next_value;
        break;
      }
    }

    Correction correction{difference(next, x), difference(next_gradient, gradient), 0};
    correction.curvature = dot(correction.step, correction.gradient_change);
    if (correction.curvature > 0) history.push_back(std::move(correction));
    if (history.size() > kHistory) history.pop_front();
    x = std::move(next);
    gradient = std::move(next_gradient);
  }
}

}  // namespace passl
