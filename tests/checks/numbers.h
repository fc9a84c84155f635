#pragma once

// Measures of the difference between two arrays of numbers.

#include <vector>

namespace passl::test {

using Values = std::vector<double>;

/// Returns the largest absolute difference. It is infinite if the sizes differ, or if only one side
/// is NaN.
double distance(const Values& a, const Values& b);
/// Returns the Euclidean norm of the difference, divided by that of `want`.
double relative_error(const Values& got, const Values& want);

}  // namespace passl::test
