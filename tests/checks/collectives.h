#pragma once

#include <string>
#include <vector>

#include "core/distributed/communicator.h"

namespace passl::test {

/// Runs every kind of collective, with equal and unequal parts, on changing numbers. Three rounds
/// take a GPU through plain launches, capture and replay. Returns those that gave a wrong answer.
std::vector<std::string> faulty_collectives(Backend& backend, Communicator& communicator,
                                            DType dtype);

}  // namespace passl::test
