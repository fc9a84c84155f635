#pragma once

#include <memory>

#include "backends/backends.h"

namespace passl {

inline std::unique_ptr<Backend> make_backend(Precision precision) {
  return precision == Precision::fp64 ? make_reference_backend() : make_cpu_backend();
}

}  // namespace passl
