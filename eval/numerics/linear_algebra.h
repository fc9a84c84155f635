#pragma once

#include <cstddef>
#include <span>
#include <vector>

/// Dense linear algebra on the host, in double precision. Matrices are [size, size] and row-major.
/// The same input gives the same bits on every rank, whatever its processor or thread count.
namespace passl {

/// Returns the dot product over the length of `a`.
double dot(std::span<const double> a, std::span<const double> b);

/// Computes y += factor * x over the length of `y`.
void add_scaled(std::span<double> y, double factor, std::span<const double> x);

/// Returns the eigenvalues of a symmetric matrix in ascending order.
std::vector<double> symmetric_eigenvalues(std::span<const double> matrix, size_t size);

/// Returns the inverse W of a symmetric positive-definite matrix's Cholesky factor. W is lower
/// triangular, and W'W is the matrix's inverse. If rounding has left the matrix slightly
/// indefinite, its diagonal is raised until it can be factored.
std::vector<double> inverse_cholesky_factor(std::span<const double> matrix, size_t size);

}  // namespace passl
