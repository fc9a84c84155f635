#pragma once

#include "core/operations/operation.h"

namespace passl {

/// Those of a convolution or a matrix product by its plain definition; 0 for any other operation.
int64_t multiplications_in(const Operation& operation);

/// An operation's time, reckoned in multiplications. It depends on no device, so all ranks agree.
int64_t cost_of(const Operation& operation);

}  // namespace passl
