#pragma once

#include "core/runtime/backend.h"
#include "eval/numerics/matrix.h"

/// Treats rows of features as directions, which are compared by their cosines.
namespace passl {

float dot_product(std::span<const float> a, std::span<const float> b);

/// Scales a row to a length of 1. A row of zeros stays as it is.
void normalize(std::span<float> row);

Matrix rows_at(const Matrix& matrix, std::span<const int64_t> rows);

/// Returns up to `most` of the numbers below `count`. They are the same every time, are spread at
/// random, and come in ascending order.
std::vector<int64_t> fixed_sample(int64_t count, int64_t most);

/// Returns the rows' coordinates along their first `count` principal axes, which are fitted to a
/// sample. The origin is not moved, since that changes no distance.
Matrix principal_coordinates(Backend& backend, const Matrix& rows, int64_t count);

}  // namespace passl
