#include "eval/numerics/linear_algebra.h"

#include <algorithm>
#include <limits>

// Eigen is slow to compile, so no other file includes it. It runs on one thread, because its
// rounding would otherwise depend on the number of threads.
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

namespace passl {
namespace {

/// Eigen is column-major, so this is the transpose of the row-major `matrix`. A symmetric matrix
/// is its own transpose.
Eigen::Map<const Eigen::MatrixXd> as_eigen(std::span<const double> matrix, size_t size) {
  const auto side = static_cast<Eigen::Index>(size);
  return {matrix.data(), side, side};
}

/// Eigen divides a product into blocks that fit the processor's caches, and the blocks decide the
/// order of its sums. Fixed sizes make ranks on different processors round alike.
void fix_block_sizes() {
  [[maybe_unused]] static const bool is_fixed = [] {
    constexpr std::ptrdiff_t kKibibyte = 1024;
    Eigen::setCpuCacheSizes(32 * kKibibyte, 512 * kKibibyte, 8192 * kKibibyte);
    return true;
  }();
}

/// Returns a matrix with the Cholesky factor in its lower triangle. The rest is to be ignored.
Eigen::MatrixXd cholesky_factor(const Eigen::Map<const Eigen::MatrixXd>& matrix) {
  const double first_shift =
      std::max(1e-6 * matrix.diagonal().mean(), std::numeric_limits<double>::min());
  Eigen::MatrixXd factor;
  for (double shift = 0;; shift = std::max(10 * shift, first_shift)) {
    factor = matrix;
    factor.diagonal().array() += shift;
    const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> in_place(factor);
    // No shift helps a matrix that is not finite.
    if (in_place.info() == Eigen::Success || !matrix.allFinite()) return factor;
  }
}

}  // namespace

double dot(std::span<const double> a, std::span<const double> b) {
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (size_t i = 0; i < a.size(); ++i) total += a[i] * b[i];
  return total;
}

void add_scaled(std::span<double> y, double factor, std::span<const double> x) {
  for (size_t i = 0; i < y.size(); ++i) y[i] += factor * x[i];
}

std::vector<double> symmetric_eigenvalues(std::span<const double> matrix, size_t size) {
  if (size == 0) return {};
  fix_block_sizes();
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(as_eigen(matrix, size),
                                                              Eigen::EigenvaluesOnly);
  return {solver.eigenvalues().begin(), solver.eigenvalues().end()};
}

std::vector<double> inverse_cholesky_factor(std::span<const double> matrix, size_t size) {
  fix_block_sizes();
  const Eigen::MatrixXd factor = cholesky_factor(as_eigen(matrix, size));
  const Eigen::Index side = factor.rows();

  // The inverse is zero above its diagonal, so a strip of its columns needs only the corner of the
  // factor from that strip on. That is a third of the work of one solve with the whole identity.
  constexpr Eigen::Index kStrip = 128;
  Eigen::MatrixXd inverse = Eigen::MatrixXd::Identity(side, side);
  for (Eigen::Index first = 0; first < side; first += kStrip) {
    const Eigen::Index rest = side - first;
    factor.bottomRightCorner(rest, rest)
        .triangularView<Eigen::Lower>()
        .solveInPlace(inverse.block(first, first, rest, std::min(kStrip, rest)));
  }
  std::vector<double> row_major(matrix.size());
  Eigen::Map<Eigen::MatrixXd>(row_major.data(), side, side) = inverse.transpose();
  return row_major;
}

}  // namespace passl
