// The reference definitions of the element-wise operations, reductions and matrix products.

#include "core/operations/matrices.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "backends/reference/operations.h"
#include "core/operations/elementwise.h"

namespace passl::reference {
namespace {

/// Views a tensor as a matrix in which a single row or a single column is repeated as often as
/// needed.
class Repeating {
 public:
  Repeating(const Call& call, size_t slot)
      : values_(call.in(slot)),
        rows_(call.in_type(slot).rows()),
        columns_(call.in_type(slot).columns()) {}

  double at(int64_t row, int64_t column) const {
    return values_[(rows_ == 1 ? 0 : row) * columns_ + (columns_ == 1 ? 0 : column)];
  }

 private:
  std::span<const double> values_;
  int64_t rows_;
  int64_t columns_;
};

/// Sets each element of the output to `formula(row, column)`.
template <class Formula>
void tabulate(const Call& call, const Formula& formula) {
  const auto y = call.out();
  const int64_t columns = call.out_type().columns();
  for (int64_t i = 0; i < std::ssize(y); ++i) y[i] = formula(i / columns, i % columns);
}

double apply(const op::Unary& op, double x) {
  switch (op.function) {
    case op::Unary::affine: return op.a * x + op.b;
    case op::Unary::power: return std::pow(x, op.a);
    case op::Unary::exp: return std::exp(x);
    case op::Unary::softplus: return x > 40 ? x : std::log1p(std::exp(x));
    case op::Unary::sigmoid: return 1 / (1 + std::exp(-x));
    case op::Unary::at_least: return x < op.a ? op.a : x;
    case op::Unary::above: return x > op.a ? 1 : 0;
    case op::Unary::normal_cdf: return (1 + std::erf(x / std::numbers::sqrt2)) / 2;
    case op::Unary::is_finite: break;
  }
  return std::isfinite(x) ? 1 : 0;
}

}  // namespace

void run(const op::Cast& /*op*/, const Call& call) {
  std::ranges::copy(call.in(0), call.out().begin());
}

void run(const op::Unary& op, const Call& call) {
  std::ranges::transform(call.in(0), call.out().begin(), [&](double x) { return apply(op, x); });
}

void run(const op::Binary& op, const Call& call) {
  const Repeating left(call, 0);
  const Repeating right(call, 1);
  tabulate(call, [&](int64_t row, int64_t column) {
    const double a = left.at(row, column);
    const double b = right.at(row, column);
    if (op.function == op::Binary::multiply) return a * b;
    return op.function == op::Binary::add ? a + b : a - b;
  });
}

void run(const op::Reduce& op, const Call& call) {
  const Repeating x(call, 0);
  const int64_t height = call.in_type(0).rows() / call.out_type().rows();
  const int64_t width = call.in_type(0).columns() / call.out_type().columns();
  tabulate(call, [&](int64_t row, int64_t column) {
    const auto element = [&](int64_t k) { return x.at(row + k / width, column + k % width); };
    const auto sum = [&](const auto& term) {
      double total = 0;
      for (int64_t k = 0; k < height * width; ++k) total += term(element(k));
      return total;
    };
    if (op.function == op::Reduce::sum) return sum([](double v) { return v; });
    if (op.function == op::Reduce::sum_of_squares) return sum([](double v) { return v * v; });
    double peak = -std::numeric_limits<double>::infinity();
    for (int64_t k = 0; k < height * width; ++k) peak = std::max(peak, element(k));
    if (op.function == op::Reduce::maximum) return peak;
    return peak + std::log(sum([&](double v) { return std::exp(v - peak); }));
  });
}

void run(const op::Broadcast& /*op*/, const Call& call) {
  const Repeating x(call, 0);
  tabulate(call, [&](int64_t row, int64_t column) { return x.at(row, column); });
}

void run(const op::MatMul& op, const Call& call) {
  const Repeating a(call, 0);
  const Repeating b(call, 1);
  const op::MatMulSizes sizes(op, call.operation);
  const int64_t a_rows = call.in_type(0).rows() / sizes.count;
  const int64_t b_rows = call.in_type(1).rows() / sizes.count;
  tabulate(call, [&](int64_t place, int64_t column) {
    const int64_t row = place % sizes.rows;
    const int64_t a_top = place / sizes.rows * a_rows;
    const int64_t b_top = place / sizes.rows * b_rows;
    double total = 0;
    for (int64_t k = 0; k < sizes.depth; ++k) {
      total += (op.transpose_a ? a.at(a_top + k, row) : a.at(a_top + row, k)) *
               (op.transpose_b ? b.at(b_top + column, k) : b.at(b_top + k, column));
    }
    return total;
  });
}

void run(const op::Mask& op, const Call& call) {
  const Repeating x(call, 0);
  tabulate(call, [&](int64_t row, int64_t column) {
    return static_cast<double>(column) == call.in(1)[row] ? op.value : x.at(row, column);
  });
}

}  // namespace passl::reference
