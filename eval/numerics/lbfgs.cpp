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
  double curvature;  // dot(step, gradient_change)
};

/// Multiplies `vector` by the inverse Hessian that the history implies. This is the two-loop
/// recursion of Nocedal (1980).
Vector apply_inverse(const Minimization& problem, const std::deque<Correction>& history,
                     Vector vector) {
  Vector alphas(history.size());
  for (size_t i = history.size(); i-- > 0;) {
    alphas[i] = dot(history[i].step, vector) / history[i].curvature;
    add_scaled(vector, -alphas[i], history[i].gradient_change);
  }
  problem.precondition(vector);
  if (!history.empty()) {
    Vector change = history.back().gradient_change;
    problem.precondition(change);
    const double scale = history.back().curvature / dot(change, history.back().gradient_change);
    for (double& value : vector) value *= scale;
  }
  for (size_t i = 0; i < history.size(); ++i) {
    const double beta = dot(history[i].gradient_change, vector) / history[i].curvature;
    add_scaled(vector, alphas[i] - beta, history[i].step);
  }
  return vector;
}

Vector difference(Vector a, const Vector& b) {
  add_scaled(a, -1, b);
  return a;
}

}  // namespace

Minimum minimize(const Minimization& problem, Vector& x) {
  Vector gradient(x.size());
  double value = problem.evaluate(x, gradient);
  std::deque<Correction> history;
  for (int iteration = 0; iteration < problem.max_iterations; ++iteration) {
    Interruption::check();
    const Vector ascent = apply_inverse(problem, history, gradient);
    const double predicted_decrease = dot(ascent, gradient);
    // Without any history the prediction has an arbitrary scale, so the first step is always tried.
    if (predicted_decrease <= (history.empty() ? 0 : problem.tolerance * std::abs(value)))
      return {value, true};

    Vector next;
    Vector next_gradient(x.size());
    double length = 1;
    for (int backtrack = 0;; ++backtrack, length /= 3) {
      if (backtrack == kBacktracks) return {value, false};  // Rounding hides any further decrease.
      next = x;
      add_scaled(next, -length, ascent);
      const double next_value = problem.evaluate(next, next_gradient);
      if (next_value < value - 1e-4 * length * predicted_decrease) {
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
  return {value, false};
}

}  // namespace passl
