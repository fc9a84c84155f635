#pragma once

#include <span>
#include <vector>

/// The little dense algebra that is done on the host, in double.
namespace passl {

double dot(std::span<const double> a, std::span<const double> b);

/// y += factor * x, over the length of y.
void add_scaled(std::span<double> y, double factor, std::span<const double> x);

/// In rising order.
std::vector<double> symmetric_eigenvalues(std::vector<double> matrix, size_t size);

/// Solves with a symmetric positive-definite matrix.
class Cholesky {
 public:
  Cholesky(std::vector<double> matrix, size_t size);

  void solve(std::span<double> vector) const;
  /// The lower triangular W for which the matrix's inverse is W'W.
  std::vector<double> inverse_factor() const;

 private:
  std::vector<double> lower_;
  size_t size_;
};

}  // namespace passl
