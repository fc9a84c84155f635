// The machine of a whole program on the doubles.

#include <cstdlib>

#include <unistd.h>

#include "tests/cuda/doubles/machine.h"

namespace passl::test::gpu {
namespace {

[[gnu::constructor]] void set_up_machine() {
  if (std::getenv("PASSL_DOUBLES_T4") != nullptr) machine().gpus = {t4()};
  machine().timing_seed = getpid();  // as on a GPU, no two processes measure the same
}

}  // namespace
}  // namespace passl::test::gpu
