#pragma once

#include <string>

#include "core/graph/variables.h"
#include "tests/checks/numbers.h"

/// The same numbers as tools/oracle gives PyTorch and Paddle.
namespace passl::test {

Values pattern(const std::string& name, int64_t count);
Values starting_value(const Variable& variable);
std::vector<uint8_t> patterned_view(const TensorType& type, int64_t number);

}  // namespace passl::test
