#pragma once

// Estimates of an operation's work, for balancing pipeline stages and for the profiler.

#include "core/operations/operation.h"

namespace passl {

/// Counts the multiplications of a convolution or a matrix product by its plain definition. Any
/// other operation has none.
inline int64_t multiplications_in(const Operation& operation) {
  return operation.op.traits().multiplications(operation);
}

/// Estimates an operation's time, in multiplications, with a fixed price for each element read or
/// written. The estimate depends on no device, so all ranks agree on it.
int64_t cost_of(const Operation& operation);

}  // namespace passl
