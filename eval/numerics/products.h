#pragma once

#include <functional>

#include "core/runtime/backend.h"
#include "eval/numerics/matrix.h"

namespace passl {

/// For each row of `queries`, passes on its dot products with all rows of `references`. Only a
/// block of the whole product exists at a time.
void for_each_product_row(Backend& backend, const Matrix& queries, const Matrix& references,
                          const std::function<void(int64_t, std::span<const float>)>& visit);

}  // namespace passl
