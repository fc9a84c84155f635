#pragma once

// Dispatch from an Op to code that is written for its struct. This header includes every family, so
// include it only where all operations must be handled.

#include <stdexcept>
#include <string>

#include "core/operations/color_augment.h"
#include "core/operations/convolution.h"
#include "core/operations/depthwise.h"
#include "core/operations/elementwise.h"
#include "core/operations/layer_norm.h"
#include "core/operations/linear.h"
#include "core/operations/list.h"
#include "core/operations/matrices.h"
#include "core/operations/norm.h"
#include "core/operations/pooling.h"
#include "core/operations/rows.h"
#include "core/operations/standardize.h"
#include "core/operations/tokens.h"
#include "core/operations/updates.h"

namespace passl {
namespace detail {

template <class Visitor, class First, class... Rest>
decltype(auto) visit_among(op::List<First, Rest...> /*candidates*/, const Op& op,
                           const Visitor& visitor) {
  if (const auto* attributes = op.as<First>()) return visitor(*attributes);
  if constexpr (sizeof...(Rest) > 0) {
    return visit_among(op::List<Rest...>{}, op, visitor);
  } else {
    throw std::logic_error(std::string(name_of(op)) + " is not an operation of a back end");
  }
}

}  // namespace detail

/// Calls `visitor` with the struct that `op` holds, which must be one of op::BackendOperations. The
/// visitor must accept all of those, so a missing kernel is a compile error.
template <class Visitor>
decltype(auto) visit(const Op& op, const Visitor& visitor) {
  return detail::visit_among(op::BackendOperations{}, op, visitor);
}

}  // namespace passl
