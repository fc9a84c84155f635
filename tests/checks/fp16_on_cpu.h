#pragma once

#include <memory>

#include "core/runtime/backend.h"

namespace passl::test {

/// The CPU back end, which has no fp16, with fp16 operands widened on their way in and rounded on
/// their way out. Its error is what a GPU's error in fp16 is held to.
std::unique_ptr<Backend> make_cpu_backend_with_fp16();

}  // namespace passl::test
