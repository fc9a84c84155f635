#pragma once

#include <memory>

#include "core/runtime/backend.h"

namespace passl {

/// Plain float64 loops that define what each operation means.
std::unique_ptr<Backend> make_reference_backend();

/// oneDNN and vectorised kernels over OpenMP, in fp32 and bf16.
std::unique_ptr<Backend> make_cpu_backend();

/// The same on whichever one thread calls it, so that it can work beside a trainer's threads.
std::unique_ptr<Backend> make_serial_cpu_backend();

/// Whether this processor multiplies bf16 itself. Elsewhere bf16 works, but no faster than fp32.
bool cpu_has_bf16();

/// The threads that the CPU back end computes with.
int cpu_thread_count();
/// Leaves room for other processes on the same cores, unless OMP_NUM_THREADS is set.
void share_cores_among(int processes);

/// For instance "oneDNN 2.6.3".
std::string cpu_library_version();

}  // namespace passl
