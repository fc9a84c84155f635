#pragma once

// A check of a Communicator that the MPI tests, the NCCL tests and the GPU check share.

#include <string>
#include <vector>

#include "core/distributed/communicator.h"

namespace passl::test {

/// Runs every kind of collective, with equal and unequal parts, and returns the names of those that
/// gave a wrong answer. It runs three rounds on different numbers, which take a GPU through plain
/// launches, capture and replay.
std::vector<std::string> faulty_collectives(Backend& backend, Communicator& communicator,
                                            DType dtype);

}  // namespace passl::test
