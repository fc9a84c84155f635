#pragma once

// A baseline for the rounding error of fp16.

#include <memory>

#include "core/runtime/backend.h"

namespace passl::test {

/// Wraps the CPU back end, which has no fp16 kernels. It widens fp16 inputs and rounds fp16
/// outputs. A GPU's error in fp16 is judged against this back end's.
std::unique_ptr<Backend> make_cpu_backend_with_fp16();

}  // namespace passl::test
