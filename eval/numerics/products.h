#pragma once

#include <functional>

#include "core/runtime/backend.h"
#include "eval/numerics/matrix.h"

/// Multiplies host matrices on a device.
namespace passl {

/// Calls `visit(i, products)` for each row i of `queries` [Q, C], where `products` [R] holds its
/// dot products with the rows of `references` [R, C]. Only a block of the [Q, R] product exists at
/// once.
void for_each_product_row(Backend& backend, const Matrix& queries, const Matrix& references,
                          const std::function<void(int64_t, std::span<const float>)>& visit);

}  // namespace passl
