#pragma once

#include <string>

#include "core/graph/variables.h"
#include "tests/checks/numbers.h"

/// Makes the same fixed weights and pixels that tools/oracle gives to PyTorch and Paddle, so that
/// fixtures need not store them.
namespace passl::test {

Values pattern(const std::string& name, int64_t count);
Values starting_value(const Variable& variable);
std::vector<uint8_t> patterned_view(const TensorType& type, int64_t number);

}  // namespace passl::test
